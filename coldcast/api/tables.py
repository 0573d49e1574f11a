"""Tables in memory are read as files would be, so that the two cannot differ."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, runtime_checkable

import msgspec
import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.offline.compare import read_forecasts
from coldcast.reading.files import Inputs, read_inputs
from coldcast.reading.options import Reading


@runtime_checkable
class PandasFrame(Protocol):
    def to_parquet(self, *args: Any, **options: Any) -> Any: ...


_SUFFIX = "-coldcast-tables"  # of the folder that tables in memory are written to
File = str | PathLike[str]
Table = File | Sequence[File] | Sequence[Mapping[str, Any]] | pl.DataFrame | pl.LazyFrame | PandasFrame


def read_tables(tables: Mapping[str, Any], site: Site, reading: Reading) -> Inputs:
    if unknown := sorted(tables.keys() - set(Kind)):
        raise TypeError(f"There is no argument {unknown[0]!r}; the tables are {', '.join(Kind)}.")

    def read(paths: dict[str, list[Path]]) -> Inputs:
        return read_inputs({Kind(kind): each for kind, each in paths.items()}, site, reading, now=datetime.now(UTC))

    return _as_files(tables, read)


def read_compared(table: Table, site: Site, reading: Reading) -> Inputs:
    return _as_files({"compare": table}, lambda paths: read_forecasts(paths["compare"], site, reading))


def _as_files(tables: Mapping[str, Any], read: Callable[[dict[str, list[Path]]], Inputs]) -> Inputs:
    with TemporaryDirectory(suffix=_SUFFIX) as folder:
        paths = {name: _paths(table, Path(folder, name)) for name, table in tables.items() if table is not None}
        hidden = str(Path(folder, "_"))[:-1]
        try:
            given = read(paths)
        except ColdcastError as error:
            raise ColdcastError(str(error).replace(hidden, "")) from None
    return replace(given, rejected=named(given.rejected), summary=[line.replace(hidden, "") for line in given.summary])


def named(rejected: pl.DataFrame) -> pl.DataFrame:
    """With the argument's name as the source of a table that was in memory."""
    return rejected.with_columns(pl.col("source").str.replace(f"^.*{_SUFFIX}.", ""))


def _paths(table: Any, spare: Path) -> list[Path]:
    if isinstance(table, str | PathLike):
        return [Path(table)]
    if isinstance(table, Sequence) and all(isinstance(each, str | PathLike) for each in table):
        return list(map(Path, table))
    try:
        _write(table, spare)
    except (TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")[:200]
        raise ColdcastError(f"The {spare.name} cannot be read: {cause}.") from error
    return [spare]


def _write(table: Any, path: Path) -> None:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        table.lazy().sink_parquet(path, compression="lz4")
    elif isinstance(table, PandasFrame):
        _with_one_type_a_column(table).to_parquet(path, index=False)
    elif isinstance(table, Sequence) and all(isinstance(each, Mapping) for each in table):
        path.write_bytes(msgspec.json.Encoder(enc_hook=_text).encode_lines(map(dict, table)))
    else:
        raise TypeError("give a path, a list of paths, a list of dicts, or a polars or pandas frame")


def _with_one_type_a_column(frame: Any) -> Any:
    """pandas keeps 420 and "A7" in one column, which Parquet cannot. A named index counts as a column."""
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame]).rename(columns=str)
    mixed = [name for name, dtype in frame.dtypes.items() if dtype in ("object", "category")]
    return frame.assign(**{name: frame[name].astype(object).map(_text, na_action="ignore") for name in mixed})


def _text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
