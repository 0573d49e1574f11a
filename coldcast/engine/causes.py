"""What is known to move a series' demand: an adjustment, a closure, a promotion or a holiday."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.calendar import MARKS, day_marks
from coldcast.domain.events import Kind
from coldcast.domain.time import date_of
from coldcast.engine.holders import Holders
from coldcast.engine.reference.spans import covered, matched


def causes(state: Holders, series: Index, days: range, counts: Index | None = None) -> pl.Series:
    """In words, or null where none is known. `counts` says how many of the days matter to each series."""
    items, counts = state.catalog.described(series), np.full(len(series), len(days)) if counts is None else counts
    words = pl.format("an adjustment{}", pl.format(" ({})", "reason").fill_null(""))
    adjusted = (
        matched(state.rows[Kind.ADJUSTMENTS].frame, items, days)
        .filter(pl.col("first") < pl.lit(pl.Series(counts)).gather("place"))
        .group_by("place")
        .agg(words=words.min())
        .sort("place")
    )
    adjustment = pl.Series(dtype=pl.String).clear(len(series)).scatter(adjusted["place"], adjusted["words"])
    closed = covered(state.rows[Kind.CLOSURES].frame, items, days)
    marks = day_marks(state.site, date_of(days.start), len(days))
    known = {
        "a closure": closed,
        "before its first day or after its last": ~state.overlay.on_sale(series, days, today=state.today) & ~closed,
        "a promotion": covered(state.rows[Kind.PROMOTIONS].frame, items, days),
        "a holiday": marks[:, MARKS.index("break")],
        "a shopping date": marks[:, MARKS.index("event")],
    }
    within = np.arange(len(days)) < counts[:, None]
    said = (pl.when(pl.Series((on & within).sum(axis=1) > 0)).then(pl.lit(text)) for text, on in known.items())
    listed = pl.concat_str(pl.lit(adjustment), *said, separator=", ", ignore_nulls=True)
    return pl.select(listed.replace("", None)).to_series()
