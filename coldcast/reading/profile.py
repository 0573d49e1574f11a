"""Profiles: what is known of each source system, kept as data in profiles/*.toml."""

import re
from functools import cache
from pathlib import Path
from typing import cast

import msgspec

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import INPUTS, TIMED, Kind, Type
from coldcast.reading.options import DecimalMark, Sign

# In the order in which they are tried.
BUILT_IN = ("paper", "shopify", "erpnext", "business-central", "sap", "odoo", "chinese", "plain")

_COLUMNS = [field for spec in INPUTS.values() for field in spec.columns.values()]
ALL_FIELDS = {field.name for field in _COLUMNS}
NUMBERS = {field.name for field in _COLUMNS if field.type in (Type.QUANTITY, Type.NUMBER, Type.DAYS)}
DATES = {field.name for field in _COLUMNS if field.type in (Type.TIME, Type.DATE)}

RULES = ("take", "count", "reverse", "skip", "cancel", "void", "block")

Names = list[str | list[str]]
Rule = list[dict[str, str]]  # holds for a row if, in any one table, every field matches its pattern


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a source's rows become events of one kind."""

    columns: dict[str, Names] = {}
    sign: Sign = Sign.POSITIVE
    take: Rule = []
    count: Rule = []
    reverse: Rule = []
    skip: Rule = []
    cancel: Rule = []
    void: Rule = []
    block: Rule = []


class Profile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Its file may also hold a section for each kind of input."""

    title: str = "your own profile"
    detect: list[str] = []
    columns: dict[str, Names] = {}
    decimal: DecimalMark | None = None
    sku_pattern: str | None = None
    continued: bool = False
    per_order: list[str] = []
    price_types: dict[str, str] = {}
    words: dict[str, str] = {}

    def section(self, kind: Kind) -> Section | None:
        return getattr(self, kind) or (None if kind in TIMED else Section())

    def covers(self, kind: Kind) -> bool:
        return bool(self.section(kind)) or not any(map(self.section, TIMED))

    def names(self, kind: Kind, field: str) -> Names | None:
        """The profile's own names for a field, best first. An empty list forbids the plain names too."""
        shared = None if field == "time" and kind not in TIMED else self  # a plan's time is no time of sale
        lists = [each.columns[field] for each in (self.section(kind), shared) if each and field in each.columns]
        return [name for names in lists for name in names] if lists else None

    def rules(self, kind: Kind) -> Section:
        """The section, with the plain rules wherever it has none. Naming the rows to take leaves nothing to assume."""
        own, plain = self.section(kind) or Section(), load("plain").section(kind) or Section()
        assumed = ("cancel", "void", "block", "count", *(() if own.take else ("skip", "reverse")))
        return msgspec.structs.replace(own, **{name: getattr(own, name) or getattr(plain, name) for name in assumed})


_File = msgspec.defstruct("Profile", [(kind.value, Section | None, None) for kind in Kind], bases=(Profile,))


@cache
def load(name: str) -> Profile:
    """A built-in profile, or the user's file of that path."""
    path = Path(__file__).with_name("profiles") / f"{name}.toml" if name in BUILT_IN else Path(name)
    if not path.is_file():
        raise ColdcastError(f"There is no profile {name!r}; give a .toml file or one of {', '.join(BUILT_IN)}.")
    try:
        profile = cast(Profile, msgspec.toml.decode(path.read_text("utf-8-sig"), type=_File))
        _prepare(profile, (profile if name == "plain" else load("plain")).words | profile.words)
    except (ValueError, msgspec.MsgspecError, re.error) as error:
        raise ColdcastError(f"The profile {name} is faulty: {error}.") from None
    return profile


def _prepare(profile: Profile, words: dict[str, str]) -> None:
    """Checks the fields and patterns, and puts in those that are given by name."""
    sections = [section for kind in Kind if (section := profile.section(kind))]
    tests = [test for each in sections for rule in RULES for test in getattr(each, rule)]
    named = set(profile.columns).union(*(each.columns for each in sections), *tests)
    if unknown := sorted({*named, *profile.per_order} - ALL_FIELDS):
        raise ValueError(f"{unknown[0]!r} is not a field")
    for patterns in (*tests, profile.price_types):
        for field, pattern in patterns.items():
            patterns[field] = re.compile(words.get(pattern, pattern)).pattern
    if profile.sku_pattern and re.compile(profile.sku_pattern).groups != 1:
        raise ValueError("sku_pattern needs one group in brackets, around the code")
