"""A file of JSON values."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from coldcast.domain.errors import ColdcastError
from coldcast.reading.blocks import Block
from coldcast.reading.formats.connect import parse
from coldcast.reading.formats.envelopes import Origin
from coldcast.reading.formats.json_rows import JsonRows
from coldcast.reading.formats.text import BLOCK_BYTES, open_text
from coldcast.reading.layout import ColumnMapper


class JsonFile:
    """One value a line, or one array of them all, whose rows are then counted by item."""

    point_is_usual = True

    def __init__(self, path: Path, encoding: str, mapper: ColumnMapper) -> None:
        self._path, self._encoding, self._mapper = path, encoding, mapper
        self.description = f"JSON in {encoding.replace('_', '-')}"

    def blocks(self) -> Iterator[Block]:
        json_rows, done = JsonRows(self._mapper), 0
        with open_text(self._path, self._encoding) as file:
            text = file.read(BLOCK_BYTES) + file.readline()
            if re.match(r"\s*(\[|\{\s*\n)", text):
                text += file.read()
                with suppress(ColdcastError):  # else it is arrays, or items, one a line
                    whole = parse(text.encode())
                    for row, item in enumerate(whole if isinstance(whole, list) else [whole], 1):
                        json_rows.add(item, Origin(row))
                    text = ""
            while text:
                if not json_rows.add_uniform(text.encode(), first_row=done + 1):
                    _add_lines(json_rows, text.removesuffix("\n").split("\n"), first_row=done + 1)
                yield from json_rows.drain()
                done, text = done + text.count("\n"), file.read(BLOCK_BYTES) + file.readline()
        yield from json_rows.drain()


def _add_lines(json_rows: JsonRows, lines: list[str], *, first_row: int) -> None:
    for place in json_rows.add_canonical(lines, range(first_row, first_row + len(lines))):
        line = lines[place].strip().removesuffix(",")
        if line not in ("", "[", "]") and not line.startswith(("//", "#", "```")):
            try:
                json_rows.add(parse(line.encode()), Origin(first_row + place))
            except ColdcastError as error:
                json_rows.refuse(first_row + place, str(error))
