"""The few lines that end a replay."""

from collections.abc import Iterator

import polars as pl

from coldcast.domain.settings import Site
from coldcast.engine.catalog import KEY
from coldcast.offline.replay import Replayed

_NAMED = 5


def summary(replayed: Replayed, site: Site) -> Iterator[str]:
    weeks, forecasts = replayed.weeks, replayed.forecasts
    yield f"Time zone {site.time_zone}; {f'holidays of {site.country}' if site.country else 'no holidays'}."
    if hours := replayed.measured_hours + replayed.imputed_hours:
        filled = replayed.imputed_hours
        yield f"Balances: {hours:,} hours, of which {filled:,} ({filled / hours:.1%}) were filled."
    if weeks.height:
        complete = weeks.filter("complete")["week"].n_unique()
        yield f"Weeks: {complete:,} complete of {weeks['week'].n_unique():,}, for {weeks.n_unique(KEY):,} series."
    if replayed.model:
        if replayed.verdict:
            yield f"Tuning: {replayed.verdict}"
        first = forecasts.filter(horizon=1).sort("mean", descending=True, maintain_order=True)
        yield f"Forecasts: {first.height:,} series by {replayed.model.name}."
        yield f"The largest in the week of {first['week'][0]}:"
        for warehouse, sku, low, mean, high in first.select(*KEY, "q10", "mean", "q90").head(_NAMED).iter_rows():
            yield f"  {mean:>10,.1f}  (80% within {low:,.1f} to {high:,.1f})  {sku} at {warehouse}"
    if count := replayed.waiting.height:
        names = replayed.waiting.select(pl.format("{} at {}", "sku", "warehouse")).to_series().head(_NAMED)
        more = f" and {count - _NAMED:,} more (in the weeks table)" if count > _NAMED else ""
        yield f"No complete week yet, so no forecast: {', '.join(names)}{more}."
