"""The tables of one file, whatever its format, block by block into an account of every row."""

import csv
import gzip
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, time
from pathlib import Path

import fastexcel
import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import Kind
from coldcast.domain.settings import Site
from coldcast.reading.blocks import Block, as_text, completed, in_order, rejections, with_weeks
from coldcast.reading.formats.json_file import JsonFile
from coldcast.reading.formats.opening import Table, tables_in
from coldcast.reading.formats.workbook import SHEET_MARK, Sheet
from coldcast.reading.layout import ColumnMapper
from coldcast.reading.options import Reading
from coldcast.reading.profile import load
from coldcast.reading.report import ReadReport
from coldcast.reading.rules import whole_table
from coldcast.reading.rules.clutter import Tidy
from coldcast.reading.rules.each_row import Rows
from coldcast.reading.values.conventions import Conventions

_DAMAGED = (EOFError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile, csv.Error, fastexcel.FastExcelError)
_UTC = r"(?<![a-z])(utc|gmt)[\s)\]]*$"
_HOPELESS = 100_000  # rejected rows, after which a file that is mostly bad is not read to its end


def read_file(path: Path, kind: Kind, site: Site, reading: Reading, *, now: datetime) -> list[ReadReport]:
    """An account per table: one, unless several sheets were asked for."""
    finder = ColumnMapper(kind, reading)
    try:
        tables = tables_in(path, finder, reading)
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


def _read(table: Table, source: str, finder: ColumnMapper, site: Site, reading: Reading, now: datetime) -> ReadReport:
    account = _settled(table, source, finder, site, reading, now)
    if site.time_zone != "UTC" and _headed_utc(account, site):
        account = _settled(table, source, finder, replace(site, time_zone="UTC"), reading, now)
        account.notes.append("times with no offset are read as UTC, as their column's name says")
    whole_table.check(account, site, named=finder.named)
    return account


def _ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """The next block is split on a second core while this one is checked."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, blocks, None)
        while block := coming.result():
            coming = thread.submit(next, blocks, None)
            yield block


def _headed_utc(account: ReadReport, site: Site) -> bool:
    """Dates alone stay local days, whatever their column is called."""
    if not (account.layout and account.layout.time_is_headed(_UTC)):
        return False
    return bool((account.events["time"].dt.convert_time_zone(site.time_zone).dt.time() != time()).any())


def _settled(
    table: Table, source: str, finder: ColumnMapper, site: Site, reading: Reading, now: datetime
) -> ReadReport:
    """A second time if a late row shows that the early ones have another form than was assumed."""
    mark = load(finder.forced or "plain").decimal
    conventions = Conventions(finder.kind, site, reading, learn=True, mark=mark, point_is_usual=table.point_is_usual)
    account = _account(table, source, finder, conventions, now)
    return _account(table, source, finder, conventions, now) if conventions.settle() else account


def _account(table: Table, source: str, finder: ColumnMapper, conventions: Conventions, now: datetime) -> ReadReport:
    account = ReadReport(source, finder.kind, table.description, conventions)
    account.sheet = table.name if isinstance(table, Sheet) else None
    # JSON is written for programs, so it has no clutter and leaves nothing blank to save ink.
    tidy = None if isinstance(table, JsonFile) else Tidy(finder.constants, titles=table.titles)
    events, faulty = [], []
    for block in _ahead(table.blocks()):
        profile = load(block.layout.profile)
        cells = completed(tidy.before(block.cells, profile) if tidy else block.cells, finder.constants)
        cells = with_weeks(cells, block.layout, conventions.grain)
        checked = Rows(finder.kind, profile, conventions, cells).check(source=source, now=now)
        account.note(block.layout, cells, checked)
        events.append(checked.events)
        faulty += [row for row in as_text(checked.faulty) if not (tidy and tidy.excuses(row, block.layout))]
        if len(faulty) > max(_HOPELESS, sum(map(len, events))):
            break
    account.events, account.rejected = in_order(events, finder.kind), rejections(faulty, source)
    if tidy:
        account.passed += tidy.passed
        if tidy.filled:
            account.notes.append(f"lines with no date that took it from their order's first line: {tidy.filled:,}")
    return account
