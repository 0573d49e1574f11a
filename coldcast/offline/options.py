"""The settings of the output files."""

from dataclasses import dataclass
from enum import StrEnum

from coldcast.domain.settings import setting

# Here, since `replay` needs them and may not need torch.
BACKTEST_TABLES = ("forecasts", "days", "actuals", "scores", "item_scores", "buying_scores", "rejected")


class Format(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    XLSX = "xlsx"


@dataclass(frozen=True)
class Writing:
    """How to write the results."""

    format: Format = setting(Format.CSV, "The format of the output files.")
