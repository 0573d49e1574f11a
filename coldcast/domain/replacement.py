"""What a file that is published with --replace is the truth for."""

import msgspec
import polars as pl

LATEST = 7_258_118_400 * 10**6  # the start of 2200


class Scope(msgspec.Struct, frozen=True):
    """The rows of one input at some warehouses, from `start` up to but not including the instant `end`."""

    warehouses: tuple[str | None, ...] | None  # None means all
    start: int = 0
    end: int = LATEST

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end <= LATEST:
            raise ValueError("a span lies between 1970 and 2200")

    def has_warehouse(self) -> pl.Expr:
        if self.warehouses is None:
            return pl.repeat(True, pl.len())
        names = pl.Series(self.warehouses, dtype=pl.String).implode()
        return pl.col("warehouse").cast(pl.String).is_in(names, nulls_equal=True)

    def has_time(self, instant: pl.Expr) -> pl.Expr:
        return instant.is_between(self.start, self.end, closed="left")
