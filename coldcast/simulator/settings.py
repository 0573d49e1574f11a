"""What can be chosen about the simulated cold chain."""

from dataclasses import dataclass
from datetime import date, timedelta

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Site, setting

NANNING = Site(time_zone="Asia/Shanghai", country="CN")
MAX_SERIES_WEEKS = 1_000_000
MAX_LINES = 100_000_000


@dataclass(frozen=True)
class Scenario:
    """Warehouses in Nanning. Tightness and the balance feed's faults leave what customers want unchanged."""

    seed: int = setting(0, "The same seed and settings give the same data.", min=0, max=2**31 - 1)
    warehouse_count: int = setting(4, "How many warehouses.", min=1)
    sku_count: int = setting(5, "How many SKUs; those after the eighth are slower variants.", min=1)
    weeks: int = setting(70, "Weeks of history.", min=1, max=520)
    last_sunday: str = setting("2026-04-26", "The last day of the history.", metavar="DATE")
    daily_lines: float = setting(14.0, "Order lines a day for a main SKU in one warehouse.", min=1, max=1000)
    tightness: float = setting(0.3, "How tight stock runs: 0 loses no sale, 1 is out most days.", min=0, max=1)
    drop_rate: float = setting(0.1, "The share of balances dropped one by one.", min=0, max=1)
    outage_rate: float = setting(0.3, "Outages of a warehouse's balance feed, per week.", min=0, max=168)
    blackout_rate: float = setting(0.04, "Outages of all warehouses at once, per week.", min=0, max=168)
    skip_balances: bool = setting(False, "Leave the hourly balances out.")

    def __post_init__(self) -> None:
        try:
            last = date.fromisoformat(self.last_sunday)
        except ValueError:
            raise ColdcastError(f"{self.last_sunday!r} is not a date such as 2026-04-26.") from None
        # The lower bound keeps ten years of history clear of China's summer time, which ended in 1991.
        if last.isoweekday() != 7 or not 2010 <= last.year < 2100:
            raise ColdcastError(f"The simulation must end on a Sunday from 2010 to 2099, which {last} is not.")
        if self.warehouse_count * self.sku_count * self.weeks > MAX_SERIES_WEEKS:
            raise ColdcastError(f"Warehouses times SKUs times weeks may be at most {MAX_SERIES_WEEKS:,}.")
        if self.warehouse_count * self.sku_count * self.days * self.daily_lines > MAX_LINES:
            raise ColdcastError(f"Warehouses times SKUs times days times daily lines may be at most {MAX_LINES:,}.")

    @property
    def days(self) -> int:
        return 7 * self.weeks

    @property
    def first_day(self) -> date:
        return date.fromisoformat(self.last_sunday) - timedelta(days=self.days - 1)
