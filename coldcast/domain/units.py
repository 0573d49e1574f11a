"""Units of measure, each in one spelling. The words are in units.toml."""

import re
import tomllib
import unicodedata
from functools import cache
from pathlib import Path


def canonical(text: str | None) -> str | None:
    """`EA` and `Each` are "each", and every word for a case is `inputs.CASE`. An unknown word stands for itself."""
    word = re.sub(r"\(e?s\)$|\.$", "", " ".join(unicodedata.normalize("NFKC", text or "").casefold().split()))
    singular = word.removesuffix("s") if len(word) > 3 and not word.endswith("ss") else word
    return _units().get(word) or _units().get(singular, singular) or None


def is_known(unit: str | None) -> bool:
    return unit in _units()


@cache
def _units() -> dict[str, str]:
    lists = tomllib.loads(Path(__file__).with_name("units.toml").read_text("utf-8"))
    return {word: unit for unit, words in lists.items() for word in (unit, *words.split())}
