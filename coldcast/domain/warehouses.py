"""No firm has both a North and a north, so one spelling stands for all. Items may differ by case."""

import unicodedata
from collections.abc import Iterable, Mapping

import polars as pl


def identity(name: str) -> str:
    """What all spellings of a warehouse share."""
    return unicodedata.normalize("NFKC", name).strip().casefold().rstrip(".")


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """By identity; the first of each stands."""
    return {identity(name): name for name in reversed(list(names))}


def commonest_first(counts: Mapping[str, int]) -> list[str]:
    return sorted(counts, key=lambda name: (-counts[name], len(name), name.isupper(), name))


def respellings(names: Iterable[str], usual: Mapping[str, str]) -> dict[str, str]:
    """The names that are not in their usual spelling, each with it."""
    return {name: other for name in names if (other := usual.get(identity(name), name)) != name}


def respelled(events: pl.DataFrame, changes: Mapping[str, str], field: str = "warehouse") -> pl.DataFrame:
    if not changes or field not in events:
        return events
    return events.with_columns(pl.col(field).cast(pl.String).replace(changes).cast(events[field].dtype))
