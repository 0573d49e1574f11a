"""Scores of forecasts as plain text."""

from collections.abc import Iterator

import polars as pl

_COLUMNS = {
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
}


def score_table(scores: pl.DataFrame) -> Iterator[str]:
    """A line for each row, led by its `method`."""
    methods = ["", *scores["method"]]
    columns = [[method.ljust(max(map(len, methods))) for method in methods]]
    for name, (title, style) in _COLUMNS.items():
        if name in scores:
            cells = [title, *("-" if value is None else format(value, style) for value in scores[name])]
            columns.append([cell.rjust(max(map(len, cells))) for cell in cells])
    yield from ("  ".join(line) for line in zip(*columns, strict=True))
