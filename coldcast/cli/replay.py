"""`coldcast replay`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from coldcast.cli import inputs
from coldcast.cli.progress import shown_progress
from coldcast.domain.settings import Site, Tuning
from coldcast.offline.options import BACKTEST_TABLES, Writing
from coldcast.planning.settings import Buying
from coldcast.reading.options import Reading

_MODEL = "model.safetensors"
Model = Annotated[Path | None, typer.Option(help="A model to start from instead of the starter.", dir_okay=False)]
AsOf = Annotated[
    str | None,
    typer.Option(
        help="The moment of the plan; later events are ignored. By default, where the files end.", metavar="TIME"
    ),
]


def replay(
    *,
    files: inputs.Files,
    out: inputs.Out,
    as_of: AsOf = None,
    model: Model = None,
    site: Site,
    tuning: Tuning,
    buying: Buying,
    reading: Reading,
    writing: Writing,
) -> None:
    """Forecast and say what to order, from files of sales, stock, products and open purchases."""
    from coldcast.offline import replay as job
    from coldcast.offline.summary import summary
    from coldcast.offline.writing import Outputs
    from coldcast.reading.files import read_inputs
    from coldcast.report.page import REPORT, page
    from coldcast.report.workbook import PLAN, workbook
    from coldcast.rollup.read_model import read_model

    start = None
    if model:
        from coldcast.models.forecaster import Forecaster

        start = Forecaster.from_bytes(model.read_bytes())
    outputs = Outputs(
        out,
        site,
        writing,
        inputs=files.all(),
        tables=job.TABLES,
        files=[_MODEL, PLAN, REPORT],
        outdates=BACKTEST_TABLES,
    )
    with shown_progress() as progress:
        done = progress("Reading", 1)
        given = read_inputs(files.by_kind(), site, reading, now=datetime.now(UTC))
        done()
        with outputs:
            replayed = job.replay(
                given.events,
                site,
                tuning,
                weekly=given.weekly,
                as_of=as_of,
                model=start,
                buying=buying,
                on_balances=lambda rows: outputs.add("balances", rows),
                progress=progress,
            )
            done = progress("Planning", 1)
            plan = read_model([replayed.engine.view()], replayed.model, buying, given.summary)
            outputs.attach(PLAN, workbook(plan))
            outputs.attach(REPORT, page(plan, replayed.lineage))
            done()
            for name, table in replayed.tables(plan, given.rejected).items():
                outputs.add(name, table)
            if kept := replayed.model or start:  # the start may be this folder's own, and must not go as stale
                outputs.attach(_MODEL, kept.to_bytes())
    wrote = f"Wrote {', '.join(job.TABLES)} and {PLAN} to {out}. Open {out / REPORT} to see it all."
    print(*given.summary, *summary(replayed, plan), wrote, sep="\n")
