"""The input files that `replay`, `backtest` and `publish` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coldcast.domain.errors import ColdcastError

if TYPE_CHECKING:
    from coldcast.domain.events import Kind

Orders = Annotated[list[Path] | None, typer.Argument(help="Files of order lines.", show_default=False)]
Balances = Annotated[list[Path] | None, typer.Option(help="A file of hourly stock balances.")]
Receipts = Annotated[list[Path] | None, typer.Option(help="A file of goods received.")]
Promotions = Annotated[list[Path] | None, typer.Option(help="A file of past and planned promotions.")]
Warehouses = Annotated[list[Path] | None, typer.Option(help="A file of warehouses' coordinates.")]
Products = Annotated[list[Path] | None, typer.Option(help="A file of products' names and terms.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.", file_okay=False)]


def by_kind(**files: list[Path] | None) -> "dict[Kind, list[Path]]":
    from coldcast.domain.events import Kind

    if not any(files.values()):
        raise ColdcastError("Give a file of orders, or one of balances with --balances.")
    return {Kind(name): paths for name, paths in files.items() if paths}
