"""Tables on standard output."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import polars as pl

_SCORES = {
    "wape": ("WAPE", ".1%"),
    "bias": ("bias", "+.1%"),
    "quantile_loss": ("quantile loss", ".4f"),
    "coverage": ("coverage", ".0%"),
    "mse": ("MSE", ",.1f"),
    "rmse": ("RMSE", ",.2f"),
    "mape": ("MAPE", ".1%"),
    "mae": ("MAE", ",.2f"),
    "r2": ("R²", ".3f"),
    "rpd": ("RPD", ".2f"),
    "wape_in_stock": ("WAPE in stock", ".1%"),
    "fill_rate": ("fill rate", ".1%"),
    **{
        name: (name.replace("_", " "), ",.0f")
        for name in ("waste", "stock", "lost_margin", "waste_value", "stock_value")
    },
}
_WIDTH = 1000  # so that no figure is cut short to fit the terminal


def print_table(titles: Sequence[str], rows: Iterable[Sequence[str]], justify: Literal["left", "right"]) -> None:
    """The first column names the row, and is always set to the left."""
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(titles[0], *(Column(title, justify=justify) for title in titles[1:]), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(width=_WIDTH, markup=False).print(table)


def print_scores(scores: "pl.DataFrame") -> None:
    """A line for each row, led by its `method`."""
    shown = {name: _SCORES[name] for name in _SCORES if name in scores}
    rows = (
        [row["method"], *("-" if row[name] is None else format(row[name], style) for name, (_, style) in shown.items())]
        for row in scores.iter_rows(named=True)
    )
    print_table(["", *(title for title, _ in shown.values())], rows, "right")
