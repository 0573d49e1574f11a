"""Settings, each declared once. The command line makes an option, a variable and a TOML key of every field."""

import re
from dataclasses import dataclass, field, fields
from enum import StrEnum
from math import inf, isfinite
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import Kind


def setting(default: Any, help: str, **option: Any) -> Any:
    """A dataclass field. `option` goes to `typer.Option`: `min`, `max`, `metavar` and so on."""
    return field(default=default, metadata={"help": help, **option})


def check_bounds(settings: Any) -> None:
    """For those that programs build, which do not pass the command line's checks."""
    for each in (each for each in fields(settings) if "min" in each.metadata):
        value, low, high = getattr(settings, each.name), each.metadata["min"], each.metadata.get("max", inf)
        if value is not None and not (isfinite(value) and low <= value <= high):
            span = f"from {low} to {high}" if high < inf else f"of at least {low}"
            raise ColdcastError(f"The setting {each.name} takes ordinary numbers {span}, not {value}.")


class Grain(StrEnum):
    AUTO = "auto"
    LINES = "lines"
    WEEK = "week"


@dataclass(frozen=True)
class Site:
    """Where the warehouses are, how their orders are dated, and how far ahead they look."""

    time_zone: str = setting("UTC", "The warehouses' time zone, such as Asia/Shanghai.", metavar="ZONE")
    country: str | None = setting(None, "The country whose holidays count, such as CN or DE-BY.", metavar="CODE")
    event_dates: tuple[str, ...] = setting(
        (), "A shopping date of your own: 05-20 for every year, or 2027-06-18. Repeat for more.", metavar="DATE"
    )
    grain: Grain = setting(Grain.AUTO, "Whether orders are lines or weekly totals.")
    horizon_weeks: int = setting(4, "How many weeks ahead the forecasts reach.", min=1, max=13)

    def __post_init__(self) -> None:
        check_bounds(self)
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

    trials: int = setting(20, "How many settings to try in tuning the model to your history; 0 skips tuning.", min=0)
    seed: int = setting(0, "Seeds the search and the training.", min=0, max=2**31 - 1)
    device: Device = setting(Device.AUTO, "Where to train; auto takes CUDA when there is one.")

    def __post_init__(self) -> None:
        check_bounds(self)


class Mechanism(StrEnum):
    PLAIN = "PLAIN"
    SCRAM_256 = "SCRAM-SHA-256"
    SCRAM_512 = "SCRAM-SHA-512"


@dataclass(frozen=True, repr=False)  # it holds passwords
class Servers:
    """How to reach Kafka and Redis."""

    kafka: str = setting("127.0.0.1:9092", "Kafka's brokers, with commas between.", metavar="HOST:PORT")
    redis: str = setting("redis://127.0.0.1:6379", "Redis, as redis://:PASSWORD@HOST or rediss://.", metavar="URL")
    prefix: str = setting("", "Goes before every topic, group and key, to keep installations apart.")
    topic: tuple[str, ...] = setting(
        (), "An input topic with a name of your own: orders=shop.public.sales.", metavar="KIND=NAME"
    )
    schema_registry: str | None = setting(None, "For Avro, as https://USER:PASSWORD@HOST.", metavar="URL")
    partitions: int = setting(4, "Partitions of each topic that must be created.", min=1, max=1024)
    kafka_tls: bool = setting(False, "Use TLS to Kafka. Any certificate or user name below turns it on too.")
    kafka_ca: Path | None = setting(None, "Certificates to trust instead of the system's.", exists=True)
    kafka_certificate: Path | None = setting(None, "A client certificate with its key, as PEM.", exists=True)
    kafka_user: str | None = setting(None, "The SASL user name.")
    kafka_password: str | None = setting(None, "The SASL password. Prefer the variable or the file to the option.")
    kafka_mechanism: Mechanism = setting(Mechanism.PLAIN, "The SASL mechanism.")
    kafka_insecure: bool = setting(False, "Allow SASL without TLS, on a network that you trust.")

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]{0,100}", self.prefix, re.ASCII):
            raise ColdcastError("The prefix may hold up to 100 letters, digits, dots, dashes and underscores.")
        if not all(re.fullmatch(rf"({'|'.join(Kind)})=[\w.-]{{1,249}}", pair, re.ASCII) for pair in self.topic):
            raise ColdcastError("--topic takes an input and a topic's name, such as orders=shop.public.sales.")
        if any(len(set(side)) < len(side) for side in zip(*(pair.split("=") for pair in self.topic), strict=True)):
            raise ColdcastError("--topic gives each input one topic, and each topic one input.")
        if not re.fullmatch(r"([\w.:\[\]-]+:\d{1,5},?)+", self.kafka):
            raise ColdcastError("Give Kafka as HOST:PORT, or several of them with commas between.")
        if not re.fullmatch(r"(rediss?|unix)://([^/?#\[\]]*@)?([\w.-]*|\[[\d:a-f]+\])(:\d+)?([/?][^@]*)?", self.redis):
            raise ColdcastError(
                "Give Redis as redis://:PASSWORD@HOST:6379, with any / ? # [ or ] in it percent-encoded."
            )
        if self.schema_registry and not re.fullmatch(
            r"https?://([^/?#\[\]]*@)?[\w.:-]+(/[^@\s]*)?", self.schema_registry
        ):
            raise ColdcastError(
                "Give the registry as https://USER:PASSWORD@HOST, with any / ? # [ or ] in it percent-encoded."
            )
        if bool(self.kafka_user) != bool(self.kafka_password):
            raise ColdcastError("SASL needs both --kafka-user and --kafka-password.")


@dataclass(frozen=True)
class Monitoring:
    """Where operators look in."""

    http: str | None = setting(
        None, "Serve /health, /ready and /metrics here; by default on loopback.", metavar="HOST:PORT"
    )


@dataclass(frozen=True)
class Streaming:
    """How a worker paces itself."""

    grace_minutes: float = setting(10.0, "How long an hour or a week stays open for stragglers.", min=0, max=1440)
    checkpoint_seconds: float = setting(2.0, "How often open weeks are published and state is saved.", min=0.1, max=10)
    session_seconds: float = setting(15.0, "How long after a worker dies its shards move.", min=2, max=120)
    snapshot_hours: float = setting(24.0, "How often a shard is copied to Kafka and its log cut.", min=0, max=720)
    max_series: int = setting(25_000, "The most series in one shard; each takes up to 80 kB of memory.", min=1)
    skip_lost_events: bool = setting(False, "Go on although Kafka deleted input that was never read.")
