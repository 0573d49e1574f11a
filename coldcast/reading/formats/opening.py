"""Which format a file has, told from its content."""

import gzip
import re
from pathlib import Path

from coldcast.domain.errors import ColdcastError
from coldcast.reading.formats import text
from coldcast.reading.formats.delimited import Delimited
from coldcast.reading.formats.json_file import JsonFile
from coldcast.reading.formats.parquet import Parquet
from coldcast.reading.formats.workbook import Sheet, sheets
from coldcast.reading.layout import ColumnMapper
from coldcast.reading.options import Reading

TableReader = Delimited | JsonFile | Parquet | Sheet

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def tables_in(path: Path, mapper: ColumnMapper, reading: Reading) -> list[TableReader]:
    if not path.is_file():
        raise ColdcastError("it is not a plain file" if path.exists() else "there is no such file")
    with text.open_bytes(path) as file:
        magic = file.read(4)
        if magic in _WORKBOOKS:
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
