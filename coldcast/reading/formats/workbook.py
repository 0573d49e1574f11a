"""Workbooks, whose cells are numbers or text."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence

import fastexcel
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import Kind
from coldcast.reading.blocks import Block
from coldcast.reading.layout import HEADER_ROWS, ColumnMapper, Unfit, count_titles, key
from coldcast.reading.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from coldcast.reading.profile import DATES, NUMBERS
from coldcast.reading.values.cells import null_where
from coldcast.reading.values.numbers import EXACT

SHEET_MARK = "#"  # between a workbook's path and its sheet, in `source`


class Sheet:
    point_is_usual = False

    def __init__(self, book: fastexcel.ExcelReader, name: str, mapper: ColumnMapper) -> None:
        self.name, self._book = name, book
        self.description = f"the sheet {name!r}"
        self._texts = self._load("string")
        top = self._texts.head(HEADER_ROWS).fill_null("")
        self._above, self._layout = mapper.header(top.iter_rows())
        self.titles = count_titles(top.head(self._above).rows(), self._layout)

    def blocks(self) -> Iterator[Block]:
        # Only cells that are numbers can be loaded as booleans, which tells the number 1.234 from the text.
        numeric = self._load("boolean")
        columns = {}
        for field, place in self._layout.cells.items():
            texts, is_number = self._texts.to_series(place), numeric.to_series(place).is_not_null()
            if field.split()[0] in NUMBERS:
                texts = (texts + EXACT).zip_with(is_number & texts.str.contains(".", literal=True), texts)
            elif field in DATES and not texts.str.contains(r"[: ]\d?[1-9]").slice(self._above + 1).any():
                texts = texts.str.strip_suffix(" 00:00:00")  # a workbook has no dates without a time
            elif field not in DATES:
                # A workbook keeps 15 digits, so a longer code that it holds as a number has lost its end.
                lost = is_number & texts.str.contains(r"^\d{16,}$")
                texts = (texts.str.head(1) + "E+" + (texts.str.len_bytes() - 1).cast(pl.String)).zip_with(lost, texts)
            columns[field] = null_where(texts, texts == "")
        yield Block.numbered(self._layout, pl.DataFrame(columns).slice(self._above + 1), first_row=self._above + 2)

    def _load(self, dtype: fastexcel.DType) -> pl.DataFrame:
        return self._book.load_sheet(self.name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def sheets(data: bytes, wanted: Sequence[str], mapper: ColumnMapper) -> list[Sheet]:
    """Those that the user named, or else the only one that could hold this kind of input."""
    if data.startswith(b"PK"):
        _check_size(zipfile.ZipFile(io.BytesIO(data)))
    book = fastexcel.read_excel(data)
    names = book.sheet_names
    if chosen := [name for name in names if key(name) in named_sheets(wanted, mapper.kind)]:
        return [Sheet(book, name, mapper) for name in chosen]
    if mapper.kind in map(key, names):
        names = [name for name in names if key(name) == mapper.kind or key(name) not in list(Kind)]
    found, unfit = [], []
    for name in names:
        try:
            found.append(Sheet(book, name, mapper))
        except Unfit as error:
            unfit.append(error)
    if not found:
        raise max(unfit, key=lambda error: error.found, default=ColdcastError("the workbook has no sheets"))
    if len(found) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in found)
        raise ColdcastError(f"the sheets {listed} could each hold {mapper.kind}; give --sheet for each one to read")
    return found


def _check_size(book: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full grid, so one stray value in its far corner would take all the memory."""
    if sum(member.file_size for member in book.infolist()) > MAX_WORKBOOK_BYTES:
        raise ColdcastError(f"the workbook unpacks to more than {MAX_WORKBOOK_BYTES >> 30} GiB; save it as CSV")
    for xml in (book.read(name) for name in book.namelist() if name.startswith("xl/worksheets/")):
        far = set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', xml))
        last = re.match(rb'<c r="[A-Z]+(\d{1,7})', xml[max(xml.rfind(b'<c r="', 0, xml.rfind(b"</c>")), 0) :][:30])
        width = max((xl_cell_to_rowcol(f"{letters.decode()}1")[1] for letters in far), default=0)
        if last and width * int(last[1]) > MAX_SHEET_CELLS:
            raise ColdcastError(f"a sheet spans over {MAX_SHEET_CELLS:,} cells; delete any stray value far out")


def named_sheets(wanted: Sequence[str], kind: Kind) -> dict[str, str]:
    """By their keys. KIND=NAME holds for that kind of input alone."""
    pairs = [text.split("=", 1) if text.partition("=")[0] in list(Kind) else [kind, text] for text in wanted]
    return {key(name): name for scope, name in pairs if scope == kind}
