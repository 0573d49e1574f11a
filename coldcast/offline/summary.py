"""The few lines that end a replay."""

from collections.abc import Iterator

import polars as pl

from coldcast.domain.outputs import KEY
from coldcast.offline.replay import Replayed
from coldcast.rollup.exceptions import BUY
from coldcast.rollup.read_model import ReadModel

_NAMED = 5


def summary(replayed: Replayed, plan: ReadModel) -> Iterator[str]:
    site, weeks, forecasts = plan.site, replayed.weeks, replayed.forecasts
    yield f"Time zone {site.time_zone}; {f'holidays of {site.country}' if site.country else 'no holidays'}."
    if hours := replayed.measured_hours + replayed.imputed_hours:
        filled = replayed.imputed_hours
        yield f"Balances: {hours:,} hours, of which {filled:,} ({filled / hours:.1%}) were filled."
    if weeks.height:
        complete = weeks.filter("complete")["week"].n_unique()
        yield f"Weeks: {complete:,} complete of {weeks['week'].n_unique():,}, for {weeks.n_unique(KEY):,} series."
        if (weeks["demand"] > weeks["sold"]).any():
            lost = weeks.select(1 - pl.sum("sold") / pl.sum("demand")).item()
            yield f"Stock-outs: an estimated {lost:.1%} of demand was lost, and counts as demand."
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
