"""`coldcast study forecast`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from coldcast.cli import inputs
from coldcast.cli.progress import shown_progress
from coldcast.cli.tables import print_scores
from coldcast.domain.settings import Site, Tuning
from coldcast.offline.options import Writing
from coldcast.reading.options import Reading

_TABLES = ("networks", "smoothers")
_SMOOTHERS, _SEARCH, _FORECASTS = _PLOTS = ("smoothers.png", "search.png", "forecasts.png")


def forecast(
    *,
    orders: Annotated[list[Path], typer.Argument(help="Files of order lines.", show_default=False)],
    promotions: inputs.Promotions = None,
    warehouse: Annotated[str | None, typer.Option(help="The series' warehouse.")] = None,
    sku: Annotated[str | None, typer.Option(help="The series' SKU. The best seller that matches is studied.")] = None,
    out: inputs.Out = Path("forecast-study"),
    site: Site,
    tuning: Tuning,
    reading: Reading,
    writing: Writing,
) -> None:
    """Compare LSTM, BiLSTM and their tuned forms on one series, by the paper's leaky protocol and a causal one."""
    import polars as pl

    from coldcast.models.metrics import point_scores
    from coldcast.offline.writing import Outputs
    from coldcast.reading.files import read_inputs
    from coldcast.research.forecast.comparison import compare, scores
    from coldcast.research.forecast.plots import plot_forecasts, plot_searches, plot_smoothers
    from coldcast.research.forecast.protocols import one_series, protocols, smoothers

    files = inputs.Files(orders=orders, promotions=promotions)
    outputs = Outputs(out, site, writing, inputs=files.all(), tables=_TABLES, files=_PLOTS)
    given = read_inputs(files.by_kind(), site, reading, now=datetime.now(UTC))
    name, history = one_series(given.events, site, weekly=given.weekly, warehouse=warehouse, sku=sku)
    with shown_progress() as progress, outputs:
        runs = [run for protocol in protocols(history) for run in compare(protocol, tuning, progress)]
        raw, networks = runs[0].protocol.raw, scores(runs)
        smoothed = smoothers(raw)
        fits = pl.DataFrame({"method": key} | point_scores(actual=raw, forecast=each) for key, each in smoothed.items())
        outputs.add("networks", networks)
        outputs.add("smoothers", fits)
        outputs.attach(_SMOOTHERS, plot_smoothers(raw, smoothed))
        outputs.attach(_FORECASTS, plot_forecasts(runs))
        if tuning.trials:
            outputs.attach(_SEARCH, plot_searches(runs))
    print(
        *given.summary,
        f"{name}: {len(raw)} weeks, the last {len(raw) - runs[0].protocol.training} for testing.",
        sep="\n",
    )
    print("\nHow closely each smoother follows the raw totals:")
    print_scores(fits)
    for (protocol, weeks), table in networks.group_by("protocol", "weeks", maintain_order=True):
        print(f"\nProtocol: {protocol}. Weeks: {weeks}.")
        print_scores(table)
    print(
        "\nThe paper's protocol smooths with later weeks, reads a week's own order lines and scores against the",
        "smoothed series. Only the causal scores say how well a week can be forecast.",
        f"Wrote {', '.join(_TABLES)} and plots to {out}.",
        sep="\n",
    )
