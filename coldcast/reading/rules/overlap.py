"""Files that hold the same rows: copies, and exports whose periods overlap."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.reading.formats.text import digest
from coldcast.reading.options import Overlap
from coldcast.reading.report import ReadReport

_SAME = ["time", "warehouse", "sku", "quantity", "cancelled"]
_NEARLY_ALL = 0.9  # of the rows of a shared period; a later export may have corrected the rest


def distinct_files(paths: Sequence[Path]) -> tuple[list[Path], list[tuple[Path, Path]]]:
    """The files to read, and each (copy, first) that is left out."""
    seen: dict[object, Path] = {}
    copies = []
    for path in paths:
        content: object = path
        with suppress(EOFError, OSError, zlib.error):  # reading it will say what is wrong
            content = digest(path) if len(paths) > 1 and path.is_file() else path
        if content in seen:
            copies.append((path, seen[content]))
        seen.setdefault(content, path)
    return list(seen.values()), copies


def resolve_overlap(first: ReadReport, second: ReadReport, choice: Overlap | None) -> None:
    """Identical rows with no id are both real, unless two files agree on nearly all of the period that they share."""
    if choice is Overlap.ADD or not (first.events["id"].has_nulls() and second.events["id"].has_nulls()):
        return
    spans = [each.events.select(start=pl.col("time").min(), end=pl.col("time").max()) for each in (first, second)]
    start, end = pl.concat(spans).select(pl.col("start").max(), pl.col("end").min()).row(0)
    ours, theirs = (
        each.events.with_row_index("place")
        .filter(pl.col("id").is_null(), pl.col("time").is_between(start, end))
        .select("place", *_SAME, nth=pl.int_range(pl.len()).over(_SAME))
        for each in (first, second)
    )
    shared = theirs.join(ours, [*_SAME, "nth"], how="semi")
    if shared.height and choice is Overlap.ONCE:
        second.events = second.events.filter(~pl.int_range(pl.len()).is_in(shared["place"].cast(pl.Int64).implode()))
        second.passed[f"also in {first.source}"] += shared.height
    elif shared.n_unique(_SAME) > 1 and shared.height >= _NEARLY_ALL * min(ours.height, theirs.height):
        raise ColdcastError(
            f"{first.source} and {second.source} share {shared.height:,} rows that have no id; "
            "give --overlap once if the exports overlap, or --overlap add if these are different lines."
        )
    elif shared.height:
        second.notes.append(f"{shared.height:,} rows are also in {first.source} and count twice, unless --overlap once")
