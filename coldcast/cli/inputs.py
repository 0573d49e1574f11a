"""The input files that `replay`, `backtest`, `inspect` and `publish` share."""

from dataclasses import make_dataclass
from pathlib import Path
from typing import Annotated

import typer

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import INPUTS, Kind

Out = Annotated[Path, typer.Option(help="The folder to write to.", file_okay=False)]
_Paths = list[Path] | None
Promotions = Annotated[_Paths, typer.Option(help=f"A file of {INPUTS[Kind.PROMOTIONS].holds}.")]
_PARAMETERS = {kind: typer.Option(help=f"A file of {spec.holds}.") for kind, spec in INPUTS.items()}
_PARAMETERS[Kind.ORDERS] = typer.Argument(help=f"Files of {INPUTS[Kind.ORDERS].holds}.", show_default=False)
_Fields = make_dataclass("Fields", [(str(kind), Annotated[_Paths, each], None) for kind, each in _PARAMETERS.items()])


class Files(_Fields):  # type: ignore[valid-type, misc]
    def by_kind(self) -> dict[Kind, list[Path]]:
        if not self.all():
            raise ColdcastError("Give a file of orders, or one of balances with --balances.")
        return {Kind(name): list(paths) for name, paths in vars(self).items() if paths}

    def all(self) -> list[Path]:
        return [path for paths in vars(self).values() for path in paths or ()]
