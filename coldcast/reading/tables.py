"""The tables of one file, whatever its format, block by block into a report of every row."""

import csv
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import fastexcel
import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import Kind
from coldcast.domain.settings import Site
from coldcast.reading.blocks import Block, completed, in_order, rejections
from coldcast.reading.formats import text
from coldcast.reading.formats.delimited import Delimited
from coldcast.reading.formats.json_file import JsonFile
from coldcast.reading.formats.parquet import Parquet
from coldcast.reading.formats.workbook import SHEET_MARK, Sheet, sheets
from coldcast.reading.layout import ColumnMapper
from coldcast.reading.options import Reading
from coldcast.reading.report import ReadReport, printable
from coldcast.reading.rules import unread, whole_table
from coldcast.reading.rules.clutter import Cleaner
from coldcast.reading.rules.each_row import RowChecker
from coldcast.reading.rules.plans import kept_apart
from coldcast.reading.values.conventions import Conventions

TableReader = Delimited | JsonFile | Parquet | Sheet

_DAMAGED = (EOFError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile, csv.Error, fastexcel.FastExcelError)
_HOPELESS = 100_000  # rejected rows, after which a file that is mostly bad is not read to its end


def read_file(path: Path, kind: Kind, site: Site, reading: Reading, *, now: datetime) -> list[ReadReport]:
    """A report per table: one, unless several sheets were asked for."""
    mapper, reports = ColumnMapper(kind, reading), []
    try:
        for table in (tables := _tables_in(path, mapper, reading)):
            sheet = table.name if isinstance(table, Sheet) else None
            source = f"{path}{SHEET_MARK}{sheet}" if len(tables) > 1 else str(path)
            conventions = Conventions(kind, site, reading, mapper.forced, learn=True, point=table.point_is_usual)
            report = _read(table, source, mapper, conventions, now)
            if conventions.decide():  # a late row has shown that the early ones have another form than was assumed
                report = _read(table, source, mapper, conventions, now)
            report.sheet = sheet
            whole_table.check(report, site, named=mapper.named)
            reports.append(report)
        return reports
    except ColdcastError as error:
        raise ColdcastError(printable(f"{path}: {error}.")) from None
    except UnicodeError:
        raise ColdcastError(f"{path}: some of it is not in the encoding that was assumed; give --encoding.") from None
    except (*_DAMAGED, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:100]
        raise ColdcastError(f"{path}: the file is damaged, cut short or of an unknown format ({cause!r}).") from None


def _tables_in(path: Path, mapper: ColumnMapper, reading: Reading) -> list[TableReader]:
    """The content tells the format."""
    if not path.is_file():
        raise ColdcastError("it is not a plain file" if path.exists() else "there is no such file")
    with text.open_bytes(path) as file:
        magic = file.read(4)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):  # XLSX and XLS
            return [*sheets(magic + file.read(), reading.sheet, mapper)]
        if magic == b"PAR1":
            return [Parquet(magic + file.read() if isinstance(file, gzip.GzipFile) else path, mapper)]
    encoding = reading.encoding or text.encoding_of(path)
    with text.open_text(path, encoding) as lines:
        top = lines.read(2**16)
    if not top.strip():
        raise ColdcastError("the file is empty")
    is_json = re.match(r'(\s*(//|#|```).*\n)*[\s\[]*\{\s*["}]', top) or re.search(r'(?m)^\{".*\}$', top[:4096])
    return [JsonFile(path, encoding, mapper) if is_json else Delimited(path, encoding, mapper)]


def _ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """The next block is split on a second core while this one is checked."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, blocks, None)
        while block := coming.result():
            coming = thread.submit(next, blocks, None)
            yield block


def _read(table: TableReader, source: str, mapper: ColumnMapper, conventions: Conventions, now: datetime) -> ReadReport:
    report = ReadReport(source, mapper.kind, table.description, conventions)
    # JSON is written for programs, so it has no clutter and leaves nothing blank to save ink.
    cleaner = None if isinstance(table, JsonFile) else Cleaner(mapper, titles=table.titles)
    events, faulty = [], []
    for block in _ahead(table.blocks()):
        layout, cells = block.layout, block.cells.drop("^unread .*$")
        cells = completed(cleaner.before(cells, layout) if cleaner else cells, layout, mapper, conventions.grain)
        checked = RowChecker(mapper.kind, layout, conventions, cells).check(source=source, now=now)
        unread.check(block.cells.select("row", "^unread .*$"), checked.events, layout, mapper)
        report.note(layout, cells, checked)
        events.append(checked.events)
        faulty += [row for row in checked.faulty if not (cleaner and cleaner.excuses(row, layout))]
        if len(faulty) > max(_HOPELESS, sum(map(len, events))):
            break
    report.events, report.rejected = in_order(events, mapper.kind), rejections(faulty, source)
    if mapper.kind is Kind.PURCHASES:
        report.events = kept_apart(report.events)
    if cleaner:
        report.passed += cleaner.passed
        report.notes += (f"{what}: {count:,}" for what, count in (+cleaner.filled).items())
    return report
