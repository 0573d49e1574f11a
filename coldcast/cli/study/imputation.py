"""`coldcast study imputation`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from coldcast.cli import inputs
from coldcast.cli.progress import shown_progress
from coldcast.cli.tables import print_scores
from coldcast.domain.settings import Site
from coldcast.offline.options import Writing
from coldcast.reading.options import Reading

_TABLE, _FILLS, _CURVE = "scores", "fills.png", "l-curve.png"


def imputation(
    *,
    balances: Annotated[list[Path], typer.Argument(help="Files of hourly stock balances.", show_default=False)],
    orders: Annotated[list[Path] | None, typer.Option(help="A file of order lines.")] = None,
    receipts: Annotated[list[Path] | None, typer.Option(help="A file of goods received.")] = None,
    warehouses: Annotated[list[Path] | None, typer.Option(help="A file of warehouses' coordinates.")] = None,
    sku: Annotated[str | None, typer.Option(help="The SKU to study, if not the one with the most readings.")] = None,
    sweeps: Annotated[int, typer.Option(help="Sweeps of each factorisation.", min=1, max=5000)] = 100,
    seed: Annotated[
        int, typer.Option(help="Seeds the hiding and the fits.", envvar="COLDCAST_SEED", min=0, max=2**31 - 1)
    ] = 0,
    out: inputs.Out = Path("imputation-study"),
    site: Site,
    reading: Reading,
    writing: Writing,
) -> None:
    """Hide 15% and 35% of one SKU's balances, and compare coldcast's fills with those of the paper's methods."""
    import torch

    from coldcast.offline.writing import Outputs
    from coldcast.reading.files import read_inputs
    from coldcast.research.imputation.comparison import compare, scores
    from coldcast.research.imputation.plots import plot_curves, plot_fills
    from coldcast.research.imputation.sample import Sample

    torch.set_num_threads(1)  # these networks are too small to share out
    files = inputs.Files(balances=balances, orders=orders, receipts=receipts, warehouses=warehouses)
    outputs = Outputs(out, site, writing, inputs=files.all(), tables=[_TABLE], files=[_FILLS, _CURVE])
    given = read_inputs(files.by_kind(), site, reading, now=datetime.now(UTC))
    sample = Sample.of(given.events, site, sku)
    with shown_progress() as progress, outputs:
        holdouts = list(compare(sample, sweeps=sweeps, seed=seed, progress=progress))
        table = scores(sample, holdouts)
        outputs.add(_TABLE, table)
        outputs.attach(_FILLS, plot_fills(sample, holdouts[-1]))
        outputs.attach(_CURVE, plot_curves(holdouts))
    hours, sites = sample.readings.shape
    print(*given.summary, sep="\n")
    print(f"{sample.sku}: {hours} hours at {sites} warehouses, the last {hours - sample.training} for scoring.")
    for (share, made), part in table.group_by("hidden", "made", maintain_order=True):
        print(f"\n{share:.0%} hidden, filled {made}:")
        print_scores(part)
    print(f"\nWrote {_TABLE}, {_FILLS} and {_CURVE} to {out}.")
