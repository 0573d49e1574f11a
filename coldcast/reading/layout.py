"""Which column holds which field, told from the columns' names alone."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

from coldcast.domain import units
from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import INPUTS, TIMED, Kind
from coldcast.reading.limits import MAX_COLUMNS
from coldcast.reading.options import Reading
from coldcast.reading.profile import ALL_FIELDS, BUILT_IN, Names, Profile, holds, load
from coldcast.reading.values.cells import remembered, word
from coldcast.reading.values.spellings import DURATIONS, period

HEADER_ROWS = 100  # searched for the header, since titles may stand above it
_BRACKETS = r"[(\[](.*)[)\]]$"
_SECONDS = {"item": "sku", "stage": "status"}  # fields that need a column of their own
_ADVICE = {  # beside --column, for a field that a whole file may lack
    "sku": "--constant sku=NAME if all rows are of one item",
    "time": "--constant {kind}.time=2026-03-01T18:00 if all rows are of one time",
    "quantity": "head a column of quantities for each day or week with its date",
    "due": "--constant purchases.due=2026-03-05 if all are due on one day",
}


@dataclass(frozen=True)
class Layout:
    profile: str
    names: tuple[str, ...]
    columns: dict[str, int]  # field: place in `names`
    periods: tuple[int, ...] = ()  # the places of quantities that are headed by their day or week
    unread: tuple[int, ...] = ()  # the places of other columns that could bear on the totals

    @cached_property
    def cells(self) -> dict[str, int]:
        """The columns to split off. The first word of each is the field that it is read like."""
        more = {"quantity": self.periods, "unread": self.unread}
        return self.columns | {f"{field} {place}": place for field, places in more.items() for place in places}

    def heading(self, field: str) -> str:
        return self.names[self.columns[field]] if field in self.columns else ""

    @cached_property
    def traits(self) -> frozenset[str]:
        """What the headings say of the times."""
        times = [self.heading("time"), self.heading("date"), *(self.names[place] for place in self.periods[:1])]
        places = dict.fromkeys(("week", "week_start", "week_end", "utc"), times)
        places |= {"closing": [self.heading("quantity")], "ledger": list(self.names)}
        return frozenset(trait for trait, names in places.items() if any(holds(f"@{trait}", name) for name in names))

    @cached_property
    def constants(self) -> dict[str, str]:
        """The units that headings name, as in "Qty (kg)" and "Lead time in weeks"."""
        found = {}
        for field in ("quantity", "shelf_life_days", "lead_time_days"):
            unit = (re.findall(_BRACKETS, word(heading := self.heading(field))) or [""])[0]
            if field != "quantity":
                found[field.replace("days", "unit")] = unit or holds("|".join(DURATIONS), heading) or ""
            elif units.is_known(units.canonical(unit)):
                found["unit"] = unit
        return {field: unit for field, unit in found.items() if unit}


class Unfit(ColdcastError):
    """The names do not say where a field is. `found` counts the fields that they do place."""

    def __init__(self, message: str, found: int) -> None:
        super().__init__(message)
        self.found = found


class ColumnMapper:
    """Lays out headers for one kind of input."""

    def __init__(self, kind: Kind, reading: Reading) -> None:
        self.kind, self.spec = kind, INPUTS[kind]
        self.named, self.constants = _pairs(reading.column, kind), _pairs(reading.constant, kind)
        self.forced = reading.profile if reading.profile and load(reading.profile).covers(kind) else None
        self.ignored = set(map(key, reading.ignore))

    @cached_property
    def _known(self) -> set[str]:
        profiles = ("plain", self.forced) if self.forced else BUILT_IN
        tiers = (tier for name in profiles for field in _tiers(name, self.kind).values() for tier in field)
        marks = (each for name in profiles if (own := load(name).section(self.kind)) for each in own.detect)
        return set(map(key, (*self.named.values(), *marks))).union(*tiers) - {""}

    def knows(self, names: Sequence[str]) -> bool:
        """Whether any of the names means something, in any header."""
        return bool(_Header(names).find([self._known]))

    def header(self, rows: Iterable[Sequence[str]]) -> tuple[int, Layout]:
        """The row that places the most fields, and its layout. Titles may stand above it."""
        fields = ", ".join(self.spec.required)
        none = f"none of the first {HEADER_ROWS} rows names a column ({fields}); add a header, or give --column"
        found: list[tuple[int, int, Layout | Unfit]] = [(0, 0, Unfit(none, 0))]
        for place, names in ((place, names) for place, names in enumerate(rows) if self.knows(names)):
            try:
                layout = self.layout(names)
                found.append((len(layout.columns) + len(layout.periods[:2]), place, layout))
            except Unfit as unfit:
                shown = ", ".join(name.strip()[:40] for name in names[:40] if name.strip())
                found.append((unfit.found, place, Unfit(f"{unfit} (the columns are {shown!r})", unfit.found)))
        _, place, best = max(found, key=lambda each: each[0])
        if isinstance(best, Unfit):
            raise best
        return place, best

    def layout(self, names: Sequence[str], *, of_one_row: bool = False) -> Layout:
        if len(names) > MAX_COLUMNS:
            raise Unfit(f"there are more than {MAX_COLUMNS:,} columns", len(ALL_FIELDS))
        header = _Header(["" if key(name) in self.ignored else name for name in names])
        name = self.forced or next(name for name in BUILT_IN if self._detects(name, header))
        profile, usual = load(name), self._usual(name, header)
        found = self._override(dict(usual), header)
        periods: tuple[int, ...] = ()
        if self.kind in TIMED and not (of_one_row or found.keys() & {"time", "date"}):
            periods = tuple(place for place, each in enumerate(names) if period(each))
            found = {field: places for field, places in found.items() if not periods or field not in ("quantity", "id")}
        # A plan is withdrawn by its id and status alone, unless a column that is not read could be what it lacks.
        withdraws = self.spec.without_id and "id" in found and found.keys() & {"status", "cancelled"}
        if not (withdraws and (of_one_row or len(found) == len(names))):
            self._check_required({*found, *(("time", "quantity") if len(periods) > 1 else ())}, profile)
        if not profile.covers(self.kind):
            raise Unfit(
                f"these are the columns of {profile.title}, which holds no {self.kind}; or give --profile plain",
                len(found),
            )
        for field, places in found.items():
            if len(places) > 1:
                tied = " and ".join(repr(names[place].strip()) for place in places[:2])
                raise Unfit(f"both {tied} could be the {field}; give --column {field}=NAME or rename one", len(found))
        read = (places for field, places in found.items() if field != "unit" or not self.spec.merged)
        settled = set(periods).union(*read, *(usual[field] for field, name in self.named.items() if not name))
        unread = [] if of_one_row or profile.detect else header.unsettled(settled)
        return Layout(name, tuple(names), {field: places[0] for field, places in found.items()}, periods, tuple(unread))

    def _detects(self, name: str, header: "_Header") -> bool:
        """By a heading of its section, or its own names for all `detect` fields, or with none listed, for any field."""
        profile = load(name)
        if (section := profile.section(self.kind)) and header.find([list(map(key, section.detect))]):
            return True
        if profile.detect:
            # Ledgers are told by their orders' columns, so that one given as balances is known for what it is.
            own = _tiers(name, Kind.ORDERS)
            return self.kind in TIMED and all(header.find(own[field]) for field in profile.detect)
        return name == "plain" or any(header.find(tiers) for tiers in _tiers(name, self.kind).values())

    def _usual(self, name: str, header: "_Header") -> dict[str, list[int]]:
        own, found = _tiers(name, self.kind), {}
        for field in self.spec.columns:
            plain = [] if own.get(field) == [] else _tiers("plain", self.kind).get(field, [])
            # A profile that one stray name can bring in must not outrank the field's own name.
            first: list[Sequence[str]] = [] if self.forced or load(name).detect or name == "plain" else [[key(field)]]
            found[field] = header.find([*first, *own.get(field, []), *plain])
        if found.get("location") and found["warehouse"] == found["location"] and not load(name).detect:
            found["warehouse"] = []
        return found

    def _override(self, found: dict[str, list[int]], header: "_Header") -> dict[str, list[int]]:
        given = {field: header.named(name) for field, name in self.named.items()}
        if given.get("time") or given.get("date"):
            found["time"] = found["date"] = []
        if given.get("quantity"):
            found["plus"] = found["minus"] = []
        found |= {field: [] for field in ("kind", "status", "unit") if found.get(field) in given.values()}
        found |= {field: places for field, places in given.items() if places or not self.named[field]}
        if found.get("outstanding") and not found["quantity"]:
            found |= {"quantity": found["outstanding"], "outstanding": [], "received": []}
        found |= {second: [] for second, first in _SECONDS.items() if found.get(second) == found.get(first)}
        return {field: places for field, places in found.items() if places}

    def _check_required(self, found: set[str], profile: Profile) -> None:
        placed = {*found, *self.constants, *(["time"] if "date" in found else [])}
        takes = profile.rules(self.kind).take
        tested = [field for test in takes for field, pattern in test.items() if not re.fullmatch(pattern, "")]
        if missing := [field for field in dict.fromkeys((*self.spec.required, *tested)) if field not in placed]:
            options = " ".join(f"--column {field}=NAME" for field in missing)
            advised = [field for field in missing if field in _ADVICE and (field != "quantity" or "time" in missing)]
            options += "".join(f", or {_ADVICE[field].format(kind=self.kind)}" for field in advised)
            raise Unfit(f"no column is known as {' or '.join(missing)}; give {options}", len(found))


class _Header:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._whole: dict[str, list[int]] = {}
        self._less_unit: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self._whole.setdefault(key(name), []).append(place)
            if unit := re.search(_BRACKETS, word(name)):
                self._less_unit.setdefault(key(word(name)[: unit.start()]), []).append(place)

    def find(self, tiers: Iterable[Iterable[str]]) -> list[int]:
        """The places of the best name that is there. "Quantity (kg)" counts as "Quantity" if nothing else does."""
        for tier in tiers:
            for places in (self._whole, self._less_unit):
                if shared := places.keys() & tier:
                    return sorted(place for name in shared for place in places[name])
        return []

    def named(self, name: str) -> list[int]:
        exact = [place for place, each in enumerate(self._names) if each.strip() == name]
        return (exact or self._whole.get(key(name), [])) if name else []

    def unsettled(self, settled: set[int]) -> list[int]:
        others = ((place, name) for place, name in enumerate(self._names) if place not in settled)
        return [place for place, name in others if name.strip() and not holds("@harmless", name)]


def count_titles(above: Sequence[Sequence[str]], layout: Layout) -> int:
    """The rows above the header, which must not be data, as they are in a file whose lines were sorted."""
    places = [layout.columns.get(field) for field in ("date" if "date" in layout.columns else "time", "quantity")]
    for number, row in enumerate(above, 1):
        cells = [row[place] for place in places if place is not None and place < len(row)]
        if len(cells) == 2 and re.match(r"\s*\d{2}", cells[0]) and re.fullmatch(r"[-\d.,\s]*\d\s*", cells[1]):
            raise ColdcastError(f"row {number} looks like data but stands above the header; move the header to the top")
    return len(above)


def key(name: str) -> str:
    """As headings are compared: "Estado de la orden" is "estadoorden"."""
    return _key(word(name))


@remembered
def _key(name: str) -> str:
    parts = re.findall(r"[^\W_]+", name)
    fillers = load("plain").words["@filler"].split("|")
    return "".join(part for place, part in enumerate(parts) if part not in fillers or place in (0, len(parts) - 1))


@cache
def _tiers(profile: str, kind: Kind) -> dict[str, list[Sequence[str]]]:
    def tiers(names: Names) -> list[Sequence[str]]:
        return [keys for each in names for keys in (zip(_keys(each)) if isinstance(each, str) else [_keys(*each)])]

    found = {field: load(profile).names(kind, field) for field in INPUTS[kind].columns}
    return {field: tiers(names) for field, names in found.items() if names is not None}


def _keys(*names: str) -> list[str]:
    """A name such as "{a,b} c" stands for "a c" and "b c"."""
    parts = (re.split(r"\{([^{}]*,[^{}]*)\}", name) for name in names)
    choices = ([part.split(",") if place % 2 else [part] for place, part in enumerate(each)] for each in parts)
    return [key("".join(name)) for each in choices for name in product(*each)]


def _pairs(pairs: Sequence[str], kind: Kind) -> dict[str, str]:
    """FIELD=TEXT holds for every input that has the field, KIND.FIELD=TEXT for that kind alone."""
    found, own = {}, INPUTS[kind].columns
    for target, _, text in sorted((pair.partition("=") for pair in pairs), key=lambda pair: "." in pair[0]):
        scope, _, field = target.strip().lower().replace("-", "_").rpartition(".")
        if field not in (INPUTS[Kind(scope)].columns if scope in list(Kind) else () if scope else ALL_FIELDS):
            raise ColdcastError(f"{target!r} is not a field; those of {kind} are {', '.join(own)}.")
        if scope in ("", kind) and field in own:
            found[field] = text.strip()
    return found
