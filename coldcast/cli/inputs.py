"""The input files that `replay`, `backtest`, `inspect` and `publish` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coldcast.domain.errors import ColdcastError

if TYPE_CHECKING:
    from coldcast.domain.events import Kind

Out = Annotated[Path, typer.Option(help="The folder to write to.", file_okay=False)]
_Paths = list[Path] | None
Promotions = Annotated[_Paths, typer.Option(help="A file of past and planned promotions.")]


@dataclass(frozen=True)
class Files:
    orders: Annotated[_Paths, typer.Argument(help="Files of order lines.", show_default=False)] = None
    balances: Annotated[_Paths, typer.Option(help="A file of hourly stock balances.")] = None
    receipts: Annotated[_Paths, typer.Option(help="A file of goods received.")] = None
    promotions: Promotions = None
    warehouses: Annotated[_Paths, typer.Option(help="A file of warehouses' coordinates.")] = None
    products: Annotated[_Paths, typer.Option(help="A file of products' names and terms.")] = None

    def by_kind(self) -> "dict[Kind, list[Path]]":
        from coldcast.domain.events import Kind

        if not self.all():
            raise ColdcastError("Give a file of orders, or one of balances with --balances.")
        return {Kind(name): list(paths) for name, paths in vars(self).items() if paths}

    def all(self) -> list[Path]:
        return [path for paths in vars(self).values() for path in paths or ()]
