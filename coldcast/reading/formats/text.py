"""Bytes into text."""

import gzip
import hashlib
import io
import re
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from coldcast.domain.errors import ColdcastError
from coldcast.reading.limits import MAX_LINE_LENGTH

BLOCK_BYTES = 2**24
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "gb18030", "cp1252"]
_PIECE_BYTES = 2**16


def open_bytes(path: Path) -> gzip.GzipFile | io.BufferedReader:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if packed else path.open("rb")


def open_text(path: Path, encoding: str) -> IO[str]:
    """Every kind of line end reads as a line feed, and the byte order mark is gone."""
    text = io.TextIOWrapper(open_bytes(path), encoding)
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def next_lines(file: IO[str], *, after: str) -> bytes:
    """A block of whole lines as UTF-8, below the line `after`; or nothing at the file's end."""
    # Small pieces stay in the processor's cache, which makes this three times as fast as one large read.
    pieces = [file.read(min(BLOCK_BYTES, _PIECE_BYTES)).encode() for _ in range(0, BLOCK_BYTES, _PIECE_BYTES)]
    if len(end := file.readline(MAX_LINE_LENGTH)) == MAX_LINE_LENGTH:
        raise ColdcastError(f"a line is longer than {MAX_LINE_LENGTH:,} characters")
    pieces = list(filter(None, (*pieces, end.encode())))
    return b"".join((after.encode(), *pieces, b"" if pieces[-1].endswith(b"\n") else b"\n")) if pieces else b""


def encoding_of(path: Path) -> str:
    """Judged on the first lines that are not ASCII, wherever in the file they stand."""
    with open_bytes(path) as file:
        sample = file.read(_PIECE_BYTES)
        if sample.count(0) < len(sample) // 8:  # else it is UTF-16, whose lines cannot be cut as bytes
            block = sample + file.readline(BLOCK_BYTES)
            while block and block.isascii():
                block = file.read(_PIECE_BYTES) + file.readline(BLOCK_BYTES)
            block += file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES)
            sample = b"\n".join([line for line in block.splitlines() if not line.isascii()][:500])
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not matches:
        raise ColdcastError("it is not text in a known encoding, a workbook or Parquet; if it is text, give --encoding")
    fitting = [name for match in matches for name in match.could_be_from_charset]
    if "utf_8" in fitting and b"\0" not in sample[:2]:
        return "utf_8"
    # A few words are too little for the library's statistics: an accent is one high byte, a Chinese character two.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    likelier = "cp1252" if runs.count(1) * 2 > len(runs) else "gb18030"
    return likelier if likelier in fitting and b"\0" not in sample[:4] else fitting[0]


def digest(path: Path) -> str:
    with open_bytes(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
