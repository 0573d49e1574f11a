"""The few lines that end a replay."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from coldcast.domain.outputs import KEY
from coldcast.domain.time import week_of
from coldcast.engine.view import View
from coldcast.offline.replay import Replayed
from coldcast.rollup.exceptions import BUY
from coldcast.rollup.read_model import ReadModel

_NAMED = 5
_NOTICED = 0.0005  # a smaller share would print as 0.0%


def summary(replayed: Replayed, plan: ReadModel) -> Iterator[str]:
    site, weeks, forecasts = plan.site, replayed.weeks, replayed.forecasts
    yield f"Time zone {site.time_zone}; {f'holidays of {site.country}' if site.country else 'no holidays'}."
    if hours := replayed.measured_hours + replayed.imputed_hours:
        filled = replayed.imputed_hours
        yield f"Balances: {hours:,} hours, of which {filled:,} ({filled / hours:.1%}) were filled."
    if weeks.height:
        complete = weeks.filter("complete")["week"].n_unique()
        yield f"Weeks: {complete:,} complete of {weeks['week'].n_unique():,}, for {weeks.n_unique(KEY):,} series."
        yield from _added(weeks, replayed.engine.view())
    if replayed.model and forecasts.height:
        if replayed.lineage.verdict:
            yield f"Tuning: {replayed.lineage.verdict}"
        first = forecasts.filter(horizon=1).sort("mean", descending=True, maintain_order=True)
        yield f"Forecasts: {first.height:,} series by {replayed.model.name}."
        yield f"The largest expected (mean) demand in the week of {first['week'][0]}:"
        for warehouse, sku, low, mean, high in first.select(*KEY, "q10", "mean", "q90").head(_NAMED).iter_rows():
            yield f"  {mean:>10,.1f}  (80% within {low:,.1f} to {high:,.1f})  {sku} at {warehouse}"
    if replayed.model and replayed.as_of:
        yield f"As of {replayed.as_of:%A %Y-%m-%d %H:%M}; give --as-of for another moment."
        yield _plan(plan)
    for reason, count in replayed.rejected.group_by("reason").len().sort("reason").head(_NAMED).iter_rows():
        yield f"Rejected rows, because {reason}: {count:,}."
    if count := replayed.waiting.height:
        names = replayed.waiting.select(pl.format("{} at {}", "sku", "warehouse")).to_series().head(_NAMED)
        more = f" and {count - _NAMED:,} more (in the weeks table)" if count > _NAMED else ""
        yield f"No complete week yet, so no forecast: {', '.join(names)}{more}."


def _added(weeks: pl.DataFrame, view: View) -> Iterator[str]:
    """What `demand` holds beyond the sales."""
    (sold, demand), days = weeks.select("sold", "demand").sum().row(0), view.outage_days["day"].to_numpy()
    span = range(week_of(days.min()), week_of(days.max()) + 1) if len(days) else range(0)
    unreported = view.unreported(np.arange(view.count), span).sum()
    if (lost := (demand - sold - unreported) / (demand or 1)) > _NOTICED:
        yield f"Stock-outs: an estimated {lost:.1%} of demand was lost, and counts as demand."
    if unreported:
        yield f"Days on which a warehouse reported no orders: {len(days):,}. They count as its usual demand."


def _plan(plan: ReadModel) -> str:
    outlook = plan.outlook()
    kinds = plan.exceptions.group_by("kind", maintain_order=True).len()
    parts = [f"{count:,} {kind.lower()}" for kind, count in kinds.iter_rows()]
    if planned := outlook["buy"].count():
        parts.insert(0, f"{plan.buying.height:,} to buy in {plan.suppliers.height:,} orders")
    if moves := plan.transfers.height:
        parts.append(f"{moves:,} transfers")
    if unplanned := outlook.height - planned:
        reason = plan.unassessed.filter(kind=BUY).sort("count")["reason"][-1]
        parts.append(f"no quantity to buy for {unplanned:,} (most often: {reason})")
    return f"Plan for {plan.today}: {', '.join(parts)}."
