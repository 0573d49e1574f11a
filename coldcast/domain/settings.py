"""Settings, each declared once. The command line makes an option, a variable and a TOML key of every field."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from coldcast.domain.errors import ColdcastError


def setting(default: Any, help: str, **option: Any) -> Any:
    """A dataclass field. `option` goes to `typer.Option`: `min`, `max`, `metavar` and so on."""
    return field(default=default, metadata={"help": help, **option})


class Grain(StrEnum):
    AUTO = "auto"
    LINES = "lines"
    WEEK = "week"


@dataclass(frozen=True)
class Site:
    """Where the warehouses are, and how their orders are dated."""

    time_zone: str = setting("UTC", "The warehouses' time zone, such as Asia/Shanghai.", metavar="ZONE")
    country: str | None = setting(None, "The country whose holidays count, such as CN or DE-BY.", metavar="CODE")
    event_dates: tuple[str, ...] = setting(
        (), "A shopping date of your own: 05-20 for every year, or 2027-06-18. Repeat for more.", metavar="DATE"
    )
    grain: Grain = setting(Grain.AUTO, "Whether orders are lines or weekly totals.")

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.time_zone)
        except (KeyError, ValueError, OSError):
            raise ColdcastError(f"{self.time_zone!r} is not a time zone; give a name such as Asia/Shanghai.") from None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


@dataclass(frozen=True)
class Tuning:
    """The budget of one retune."""

    trials: int = setting(20, "Trials of Bayesian optimisation; 0 skips tuning.", min=0)
    seed: int = setting(0, "Seeds the search and the training.", min=0, max=2**31 - 1)
    device: Device = setting(Device.AUTO, "Where to train; auto takes CUDA when there is one.")
