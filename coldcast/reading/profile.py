"""What is known of each source system and language, kept as data in profiles/ and languages/."""

import re
import tomllib
from functools import cache, reduce
from pathlib import Path
from typing import Any, cast

import msgspec

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import INPUTS, TIMED, Kind, Type
from coldcast.reading.options import DecimalMark, Sign
from coldcast.reading.values.cells import remembered, unaccented, word

# Both in the order in which they are tried.
BUILT_IN = ("paper", "shopify", "erpnext", "business-central", "sap", "odoo", "chinese", "plain")
LANGUAGES = ("en", "es", "pt", "fr", "de", "zh")

_COLUMNS = [field for spec in INPUTS.values() for field in spec.columns.values()]
ALL_FIELDS = {field.name for field in _COLUMNS}
NUMBERS = {field.name for field in _COLUMNS if field.type in (Type.QUANTITY, Type.NUMBER, Type.DAYS)}
DATES = {field.name for field in _COLUMNS if field.type in (Type.TIME, Type.DATE)}
RULES = ("take", "count", "reverse", "skip", "cancel", "void", "block")

Names = list[str | list[str]]
Rule = list[dict[str, str]]  # holds for a row if, in any one table, every field matches its pattern


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a source's rows become events of one kind."""

    detect: list[str] = []  # headings, any of which selects the profile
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
    warehouse_pattern: str | None = None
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
        own = (self.section(kind) or Section()).columns.get(field)
        # A plan's time is no time of sale, and a purchase's number no invoice's.
        shared = None if field in ("time", "order", "kind") and kind not in TIMED else self.columns.get(field)
        return own if own == [] or shared is None else [*(own or []), *shared]

    def rules(self, kind: Kind) -> Section:
        """The section, with the plain rules wherever it has none, but for the fields by which it takes rows."""
        own, plain = self.section(kind) or Section(), load("plain").section(kind) or Section()
        rules = {rule: getattr(own, rule) or getattr(plain, rule) for rule in RULES}
        for rule in (rule for rule in ("skip", "reverse") if not getattr(own, rule)):
            rules[rule] = [test for test in rules[rule] if set(test).difference(*own.take)]
        return msgspec.structs.replace(own, **rules)


_File = msgspec.defstruct("Profile", [(kind.value, Section | None, None) for kind in Kind], bases=(Profile,))


@cache
def load(name: str) -> Profile:
    """A built-in profile, or the user's file of that path."""
    here = Path(__file__).parent
    path = here / "profiles" / f"{name}.toml" if name in BUILT_IN else Path(name)
    if not path.is_file():
        raise ColdcastError(f"There is no profile {name!r}; give a .toml file or one of {', '.join(BUILT_IN)}.")
    paths = [path, *(here / "languages" / f"{each}.toml" for each in LANGUAGES if name == "plain")]
    try:
        whole = reduce(_merged, (tomllib.loads(each.read_text("utf-8-sig")) for each in paths))
        profile = cast(Profile, msgspec.convert(whole, _File))
        if name not in BUILT_IN:
            _prepare(profile, load("plain").words | profile.words)
    except (ValueError, msgspec.MsgspecError, re.error) as error:
        raise ColdcastError(f"The profile {name} is faulty: {error}.") from None
    return profile


@remembered
def matches(pattern: str, text: str | None) -> bool:
    """Whether the whole text fits the pattern, as it is written or with spaces for its - and _."""
    pattern, text = spelled_out(pattern), word(text)
    return any(re.fullmatch(pattern, each, re.IGNORECASE) for each in (text, re.sub(r"^wc-|[-_]", " ", text).strip()))


@remembered
def holds(pattern: str, text: str) -> str | None:
    """The first run of whole words in the text that fits the pattern."""
    spaced = word(re.sub(r"(?<=[a-z])(?=[A-Z])|[-_]", " ", text))
    found = re.search(rf"(?<![a-z])({spelled_out(pattern)})(?![a-z])", spaced)
    return found and found[0]


def spelled_out(pattern: str, words: dict[str, str] | None = None) -> str:
    """With the pattern of each @word that it names."""
    known = words or load("plain").words
    for _ in range(3):  # a word may name others
        pattern = re.sub(r"@\w+", lambda name: f"(?:{known[name[0]]})" if name[0] in known else name[0], pattern)
    return unaccented(pattern)


def _merged(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return first | {name: _merged(first[name], each) if name in first else each for name, each in second.items()}
    return first + second if isinstance(first, list) else f"{first}|{second}"


def _prepare(profile: Profile, words: dict[str, str]) -> None:
    """Checks the fields and patterns, and puts in the profile's own words."""
    sections = [section for kind in Kind if (section := profile.section(kind))]
    tests = [test for each in sections for rule in RULES for test in getattr(each, rule)]
    named = set(profile.columns).union(*(each.columns for each in sections), *tests)
    if unknown := sorted({*named, *profile.per_order} - ALL_FIELDS):
        raise ValueError(f"{unknown[0]!r} is not a field")
    for patterns in (*tests, profile.price_types):
        for field, pattern in patterns.items():
            patterns[field] = re.compile(spelled_out(words.get(pattern, pattern), words)).pattern
    if any(each and re.compile(each).groups != 1 for each in (profile.sku_pattern, profile.warehouse_pattern)):
        raise ValueError("a code's pattern needs one group in brackets, around the code")
