"""What is known to move a series' demand in a week: an adjustment, a closure, a promotion or a holiday."""

from typing import Any

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.calendar import MARKS, day_marks
from coldcast.domain.events import Kind
from coldcast.domain.time import date_of, monday_of
from coldcast.engine.holders import Holders
from coldcast.engine.reference.spans import covered, matched


def causes(state: Holders, series: Index, week: int) -> pl.Series:
    """In words, or null where none is known."""
    items, days = state.catalog.described(series), range(monday_of(week), monday_of(week + 1))
    words = pl.format("an adjustment{}", pl.format(" ({})", "reason").fill_null(""))
    adjusted = (
        matched(state.rows[Kind.ADJUSTMENTS].frame, items, days).group_by("place").agg(words.min().alias("words"))
    )
    adjustment = pl.Series(dtype=pl.String).clear(len(series)).scatter(adjusted["place"], adjusted["words"])
    closed = covered(state.rows[Kind.CLOSURES].frame, items, days)
    marks = day_marks(state.site, date_of(days.start), 7)
    known: dict[str, Any] = {
        "a closure": closed.any(axis=1),
        "outside its first and last day": (~state.overlay.on_sale(items, days) & ~closed).any(axis=1),
        "a promotion": covered(state.rows[Kind.PROMOTIONS].frame, items, days).any(axis=1),
        "a holiday": np.full(len(series), marks[:, MARKS.index("break")].any()),
        "a shopping date": np.full(len(series), marks[:, MARKS.index("event")].any()),
    }
    said = (pl.when(pl.Series(rows)).then(pl.lit(text)) for text, rows in known.items())
    return pl.select(
        pl.concat_str(pl.lit(adjustment), *said, separator=", ", ignore_nulls=True).replace("", None)
    ).to_series()
