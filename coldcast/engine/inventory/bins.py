"""Readings of single bins and lots: how long each counts, and what they add up to.

A reading counts until its bin is read again, goes stale, or is left out of a full count. A count is all that one series
reported in one hour. Where the source does not say whether it is full, the last week of the series' readings does: a
source that lists an unchanged bin again, or several stocked bins at one instant, lists them all, unless a bin that it
left out has come back.

A bin's name is its place and lot, its status and its expiry. Its dates add up only if they were read together,
and stock that is next read whole under the other status has changed its status.
"""

import polars as pl

from coldcast.engine.demand.journal import MICRO
from coldcast.imputation.online import STALE_HOURS

# `quantity` is what can be sold, and `unusable` what was blocked or out of date when it was read.
DETAILS = pl.Schema({"location": pl.String, "expires": pl.Date, "unusable": pl.Float64, "full_count": pl.Boolean})
_LOT, _BLOCKED, _DATED = _MARKS = "\2", "\0", "\1"  # begin those parts of a name
_EVIDENCE_HOURS = 7 * 24
_hour, _quantity, _BIN = pl.col("hour"), pl.col("quantity"), ("column", "location")


def as_bins(balances: pl.DataFrame, day: pl.Expr) -> dict[str, pl.Expr]:
    """The `quantity` and DETAILS of events that were read on `day`. `location` is null for a whole series."""
    place = ["location", "lot"]
    if not (balances["blocked"].any() or any(balances[name].count() for name in (*place, "expires"))):
        return {"quantity": _quantity, **{name: pl.lit(None, dtype) for name, dtype in DETAILS.items()}}
    blocked = pl.col("blocked").fill_null(False)
    expires = pl.when(keeps(day)).then("expires")
    unusable = blocked | (expires.cast(pl.Int32) < day).fill_null(False)
    placed = pl.any_horizontal(pl.col(place).is_not_null())
    name = (
        "location",
        _LOT + pl.col("lot").cast(pl.String),
        pl.when(blocked).then(pl.lit(_BLOCKED)),
        _DATED + expires.cast(pl.String),
    )
    return {
        "quantity": pl.when(unusable).then(0.0).otherwise(_quantity),
        "location": pl.concat_str(name, ignore_nulls=True).replace("", None),
        "expires": expires,
        "unusable": pl.when(unusable).then(_quantity),
        # Stock with no bin or lot can be told apart only by its date and status, and then the list is of all there is.
        "full_count": pl.col("full_count").fill_null(pl.when(~placed).then(True)),
    }


def remainders(whole: pl.DataFrame, bins: pl.DataFrame) -> pl.DataFrame:
    """As bins, the plain readings in a list by lot, date or status alone. They are the stock that has none."""
    unplaced = bins.filter(pl.col("location").str.head(1).is_in(_MARKS))
    found = whole.join(unplaced, on=("column", "hour", "moment"), how="semi")
    return pl.concat([bins.clear(), found.with_columns(location=pl.lit(_DATED))], how="diagonal")


def keeps(day: pl.Expr) -> pl.Expr:
    """Whether `expires` is a real date. One like 1900-01-01 or 9999-12-31 stands for none."""
    return (pl.col("expires").cast(pl.Int32) - day).is_between(-3650, 3650)


def with_ends(bins: pl.LazyFrame) -> pl.LazyFrame:
    """In order of time, each with the hour from which it no longer counts, as `ends`."""
    count = pl.col("count")
    step = count - count.shift().over(_BIN)
    stocked = _quantity + pl.col("unusable").fill_null(0) > 0
    several = ((pl.col("location").n_unique() > 1) & stocked.all()).over("column", "hour", "moment")
    ordered = bins.sort("hour", "moment", maintain_order=True).with_columns(
        count=_hour.rank("dense").over("column").cast(pl.Int32)
    )
    repeated = (step == 1) & stocked & (_quantity == _quantity.shift().over(_BIN))

    def lately(evidence: str) -> pl.Expr:
        return (_hour - pl.when(evidence).then(_hour).forward_fill().over("column") < _EVIDENCE_HOURS).fill_null(False)

    full = pl.col("full_count").fill_null((lately("repeated") | pl.col("several")) & ~lately("returned"))
    counts = (
        ordered.with_columns(repeated=repeated, returned=step > 1, several=several)
        .group_by("column", "hour")
        .agg(pl.col("repeated", "returned", "several").any(), pl.col("full_count").max())
        .sort("hour")
        .with_columns(full=pl.when(full).then(_hour))
        .select("column", "hour", next_full=pl.col("full").shift(-1).backward_fill().over("column"))
    )
    ends = pl.min_horizontal(_hour.shift(-1).over(_BIN), *_replaced(), _hour + STALE_HOURS, "next_full")
    return ordered.join(counts, on=("column", "hour"), maintain_order="left").with_columns(ends=ends)


def _replaced() -> tuple[pl.Expr, pl.Expr]:
    """The hour in which a reading's place is next read with its status, and that in which its stock changed status."""
    undated = pl.col("location").str.split(_DATED).list.first()
    held, following = _quantity + pl.col("unusable").fill_null(0), _hour.shift(-1)
    later = (following != _hour) | (pl.col("moment").shift(-1) != pl.col("moment"))
    return (
        pl.when(later).then(following).backward_fill().over("column", undated),
        pl.when(later & (held.shift(-1) == held)).then(following).over("column", undated.str.strip_suffix(_BLOCKED)),
    )


def totals(bins: pl.LazyFrame) -> pl.LazyFrame:
    """The `quantity` of each `column` in each `hour` in which any of its bins was read."""
    counted = with_ends(bins).with_columns(step=(_quantity * MICRO).round())
    steps = [
        counted.select("column", "hour", "step", read=True),
        counted.select("column", pl.col("ends").alias("hour"), -pl.col("step"), read=False),
    ]
    return (
        pl.concat(steps)
        .group_by("column", "hour")
        .agg(pl.col("step").sum(), pl.col("read").any())
        .sort("hour")
        .with_columns(quantity=pl.col("step").cum_sum().over("column") / MICRO)
        .filter("read")
    )


def standing(bins: pl.LazyFrame) -> pl.LazyFrame:
    """The readings that count when each series was last read."""
    return with_ends(bins).filter(pl.col("ends") > _hour.max().over("column"))
