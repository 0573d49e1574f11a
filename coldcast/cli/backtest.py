"""`coldcast backtest`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from coldcast.cli import inputs
from coldcast.cli.progress import shown_progress
from coldcast.cli.tables import print_scores
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Site, Tuning
from coldcast.offline.options import BACKTEST_TABLES, Writing
from coldcast.planning.settings import Buying
from coldcast.reading.options import Reading


def backtest(
    *,
    files: inputs.Files,
    weeks: Annotated[int, typer.Option(help="How many past weeks to forecast from.", min=1)] = 12,
    compare: Annotated[list[Path] | None, typer.Option(help="A file of your own past forecasts, to score too.")] = None,
    out: inputs.Out,
    site: Site,
    tuning: Tuning,
    buying: Buying,
    reading: Reading,
    writing: Writing,
) -> None:
    """Forecast from past weeks with only what was known then, follow the orders, and score both beside simple rules."""
    from coldcast.offline import backtest as job
    from coldcast.offline import replay
    from coldcast.offline.compare import by_week, read_forecasts
    from coldcast.offline.writing import Outputs
    from coldcast.reading.files import read_inputs
    from coldcast.report.page import REPORT, Backtest, page
    from coldcast.report.workbook import PLAN
    from coldcast.rollup.read_model import read_model

    if not files.orders:
        raise ColdcastError("Give a file of orders to backtest on.")
    outputs = Outputs(
        out,
        site,
        writing,
        inputs=[*files.all(), *(compare or ())],
        tables=BACKTEST_TABLES,
        files=[REPORT],
        outdates=[*replay.TABLES, PLAN],
    )
    given = read_inputs(files.by_kind(), site, reading, now=datetime.now(UTC))
    theirs = [read_forecasts(compare, site, reading)] if compare else []
    with shown_progress() as progress, outputs:
        result = job.backtest(
            given.events,
            site,
            tuning,
            weeks=weeks,
            weekly=given.weekly,
            buying=buying,
            compared=by_week(theirs[0], site) if theirs else None,
            progress=progress,
        )
        for name, table in result.tables(*(each.rejected for each in (given, *theirs))).items():
            outputs.add(name, table)
        plan = read_model([result.engine.view()], result.model, buying, given.summary)
        found = Backtest(scores=result.scores, record=result.record, buying=result.buying_scores)
        outputs.attach(REPORT, page(plan, result.lineage, backtest=found))
    origins = result.forecasts["origin"].unique().sort()
    print(*(line for each in (given, *theirs) for line in each.summary), sep="\n")
    if result.lineage.verdict:
        print(f"Tuning: {result.lineage.verdict}")
    actual = "what was sold"
    if (result.weeks["demand"] > result.weeks["sold"]).any():
        actual += " plus the estimated loss to stock-outs"
    print(f"Forecasts from the weeks of {origins[0]} to {origins[-1]} ({site.time_zone}), against {actual}:")
    print_scores(result.scores.filter(result.scores["horizon"].is_null()))
    print("Coverage is the share of weeks between q10 and q90, and should be near 80%.")
    if result.buying_scores.height:
        print(
            f"Ordering for {result.buying_scores['items'][0]:,} items day by day, the rule set to match the fill rate:"
        )
        print_scores(result.buying_scores.drop("items", "demand", "lost"))
    else:
        print("To try the orders too, give daily sales, a lead time and a case size.")
    print(f"Wrote {', '.join(BACKTEST_TABLES)} and {REPORT} to {out}.")
