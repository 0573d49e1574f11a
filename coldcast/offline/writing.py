"""The output files. They are built aside, and take the place of earlier ones only when all are whole."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

import polars as pl
import xlsxwriter

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.offline.options import Format, Writing

_LIST = ".coldcast-outputs"  # the names of the files in the folder that are ours
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SHEET_ROWS = 2**20 - 1  # below the header
_MAX_SHEETS = 5


class Outputs:
    """`tables` and `files` name all that the command may write. What only an earlier run wrote is removed as stale.

    So are the tables and files of other commands that `outdates` names, unless they are among the inputs.
    """

    def __init__(
        self,
        folder: Path,
        site: Site,
        writing: Writing,
        *,
        inputs: Iterable[Path],
        tables: Sequence[str],
        files: Sequence[str] = (),
        outdates: Sequence[str] = (),
    ) -> None:
        self._folder, self._zone, self._format = folder, site.time_zone, writing.format
        self._parts: dict[str, list[Path]] = {}
        self._list = folder / _LIST
        self._ours = set(self._list.read_text("utf-8", "replace").split()) if self._list.is_file() else set()
        self._attached: set[str] = set()
        names = [*files]
        targets = [folder / name for name in (*names, *(f"{table}.{self._format}" for table in tables))]
        names += [f"{table}.{format}" for table in tables for format in Format]
        self._earlier = [folder / name for name in names if name in self._ours]
        sources = [path for path in inputs if path.exists()]
        for path in filter(Path.exists, (*targets, *self._earlier)):
            if any(path.samefile(source) for source in sources):
                raise ColdcastError(f"{path} is an input, and an output would replace it; give another --out.")
            # Users name their own data balances.csv too.
            if path.is_dir() or (path.stem in list(Kind) and path.name not in self._ours):
                raise ColdcastError(
                    f"{path} is not an output of coldcast, and one would replace it; give another --out."
                )
        outdated = {*outdates, *(f"{table}.{format}" for table in outdates for format in Format)}
        others = [folder / name for name in self._ours & outdated]
        self._earlier += [path for path in others if path.is_file() and not any(map(path.samefile, sources))]

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._scratch = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=self._folder))
        return self

    def add(self, name: str, frame: pl.DataFrame) -> None:
        """Append rows to a table. An empty frame is enough to give it a header."""
        parts = self._parts.setdefault(name, [])
        frame = frame.with_columns(
            pl.col(pl.Datetime).dt.convert_time_zone(self._zone), pl.col(pl.Categorical, pl.Enum).cast(pl.String)
        )
        if self._format is Format.CSV:
            with (self._scratch / f"{name}.csv").open("ab") as file:
                _for_csv(frame).write_csv(file, include_header=not file.tell())
        else:
            parts.append(self._scratch / f"{name}.{len(parts)}.part")
            frame.write_ipc(parts[-1], compression="lz4")

    def attach(self, name: str, data: bytes) -> None:
        """Write a file that is no table."""
        (self._scratch / name).write_bytes(data)
        self._attached.add(name)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if not error:
                self._finish()
        finally:
            shutil.rmtree(self._scratch)

    def _finish(self) -> None:
        whole = {name: self._scratch / f"{name}.{self._format}" for name in self._parts}
        for name, path in whole.items():
            if self._format is Format.PARQUET:
                pl.scan_ipc(self._parts[name], glob=False).sink_parquet(path)
            elif self._format is Format.XLSX:
                _write_workbook(pl.scan_ipc(self._parts[name], glob=False), name, path)
        written = self._attached | {path.name for path in whole.values()}
        self._record(self._ours | written)
        for name in written:
            (self._scratch / name).replace(self._folder / name)
        stale = [path for path in self._earlier if path.name not in written]
        for path in stale:
            path.unlink(missing_ok=True)
        self._record((self._ours | written) - {path.name for path in stale})

    def _record(self, names: set[str]) -> None:
        (draft := self._scratch / _LIST).write_text("".join(f"{name}\n" for name in sorted(names)), "utf-8")
        draft.replace(self._list)


def _times_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """A table has few distinct times, and spelling one out is slow."""
    for name in frame.select(pl.col(pl.Datetime)).columns:
        distinct = frame[name].unique()
        spelled = distinct.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
        frame = frame.with_columns(frame[name].replace_strict(distinct, spelled, return_dtype=pl.String))
    return frame


def _for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before any text that a spreadsheet would run."""
    risky = [each.name for each in frame if each.dtype == pl.String and each.unique().str.contains(_FORMULA).any()]
    return _times_as_text(frame.with_columns(pl.col(risky).str.replace(_FORMULA, "'$0")))


def _write_workbook(table: pl.LazyFrame, name: str, path: Path) -> None:
    """Text is stored as text, so it needs no escape. A long table runs on over further sheets."""
    rows = table.select(pl.len()).collect().item()
    if rows > _SHEET_ROWS * _MAX_SHEETS:
        raise ColdcastError(f"The {name} have {rows:,} rows, too many for a workbook; give --format parquet or csv.")
    options = {"constant_memory": True, "nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(path, options | {"tmpdir": path.parent}) as book:
        for number, start in enumerate(range(0, max(rows, 1), _SHEET_ROWS), 1):
            frame = _times_as_text(table.slice(start, _SHEET_ROWS).collect())
            sheet = book.add_worksheet(name if number == 1 else f"{name} {number}")
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            sheet.set_column(0, frame.width - 1, 14)
            sheet.freeze_panes(1, 0)
            sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
            for place, row in enumerate(frame.iter_rows(), 1):
                sheet.write_row(place, 0, row)
