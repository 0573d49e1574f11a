"""One file, whatever its format: its events, its rejections, and an account of every row."""

import csv
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from pathlib import Path

import fastexcel
import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.reading import text, whole
from coldcast.reading.account import Account
from coldcast.reading.blocks import as_text, completed, in_order, rejections
from coldcast.reading.canonical import SHEET_MARK
from coldcast.reading.clutter import Continuation, clutter
from coldcast.reading.delimited import Delimited
from coldcast.reading.forms import Forms
from coldcast.reading.layout import Block, Finder
from coldcast.reading.options import Reading
from coldcast.reading.profile import load
from coldcast.reading.records import JsonFile
from coldcast.reading.rows import Rows
from coldcast.reading.typed import Parquet, Sheet, sheets

Table = Delimited | JsonFile | Parquet | Sheet

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DAMAGED = (EOFError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile, csv.Error, fastexcel.FastExcelError)
_HOPELESS = 100_000  # rejected rows, after which a file that is mostly bad is not read to its end


def read_file(path: Path, kind: Kind, site: Site, reading: Reading, *, now: datetime) -> list[Account]:
    """An account per table: one, unless several sheets were asked for."""
    finder = Finder(kind, reading)
    try:
        tables = _tables(path, finder, reading)
        sources = [f"{path}{SHEET_MARK}{each.name}" for each in tables if isinstance(each, Sheet) and len(tables) > 1]
        return [
            _read(table, source, finder, site, reading, now)
            for table, source in zip(tables, sources or [str(path)], strict=True)
        ]
    except ColdcastError as error:
        raise ColdcastError(f"{path}: {error}.") from None
    except UnicodeError:
        raise ColdcastError(f"{path}: some of it is not in the encoding that was assumed; give --encoding.") from None
    except (*_DAMAGED, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:100]
        raise ColdcastError(f"{path}: the file is damaged, cut short or of an unknown format ({cause!r}).") from None


def _tables(path: Path, finder: Finder, reading: Reading) -> list[Table]:
    if not path.is_file():
        raise ColdcastError("it is not a plain file" if path.exists() else "there is no such file")
    with text.open_bytes(path) as file:
        magic = file.read(4)
        if magic in _WORKBOOKS:
            return [*sheets(magic + file.read(), reading.sheet, finder)]
        if magic == b"PAR1":
            return [Parquet(magic + file.read() if isinstance(file, gzip.GzipFile) else path, finder)]
    encoding = reading.encoding or text.encoding_of(path)
    with text.open_text(path, encoding) as lines:
        top = lines.read(2**16)
    if not top.strip():
        raise ColdcastError("the file is empty")
    is_json = re.match(r'(\s*(//|#|```).*\n)*[\s\[]*\{\s*["}]', top) or re.search(
        r'^\{".*\}$', top[:4096], re.MULTILINE
    )
    return [JsonFile(path, encoding, finder) if is_json else Delimited(path, encoding, finder)]


def _read(table: Table, source: str, finder: Finder, site: Site, reading: Reading, now: datetime) -> Account:
    blocks = table.blocks()
    first = next(blocks, None)
    mark = load(first.layout.profile).decimal if first else None
    forms = Forms(finder.kind, site, reading, learn=True, mark=mark, point_is_usual=table.point_is_usual)
    account = Account(source, finder.kind, table.description, forms)
    _fill(account, chain([first] if first else [], blocks), finder, now, reported=not isinstance(table, JsonFile))
    if forms.settle():
        account = Account(source, finder.kind, table.description, forms)
        _fill(account, table.blocks(), finder, now, reported=not isinstance(table, JsonFile))
    account.sheet = table.name if isinstance(table, Sheet) else None
    whole.check(account, site)
    return account


def _fill(account: Account, blocks: Iterable[Block], finder: Finder, now: datetime, *, reported: bool) -> None:
    """`reported` tables were laid out for people, and may have clutter and cells left blank."""
    kind, continuation = finder.kind, Continuation()
    events, faulty = [], []
    for block in blocks:
        if block.cells.is_empty():
            continue
        first_row = block.cells["row"][0] if not account.layout else None
        profile = load(block.layout.profile)
        cells = continuation.fill(block.cells, profile) if reported else block.cells
        cells = completed(cells, finder.constants)
        checked = Rows(kind, profile, account.forms, cells).check(source=account.source, now=now)
        account.note(block.layout, cells, checked)
        events.append(checked.events)
        unsplit = set(cells.filter(pl.col("fault").is_not_null())["row"]) if "fault" in cells else set()
        for row in as_text(checked.faulty):
            own = {field: text for field, text in row.items() if text != finder.constants.get(field)}
            if (
                reported
                and row["row"] not in unsplit
                and (what := clutter(own, block.layout, first=row["row"] == first_row))
            ):
                account.passed[what] += 1
            else:
                faulty.append(row)
        if len(faulty) > max(_HOPELESS, sum(map(len, events))):
            break
    account.events, account.rejected = in_order(events, kind), rejections(faulty, account.source)
    if continuation.filled:
        account.notes.append(f"{continuation.filled:,} lines with no date took it from their order's first line")
