"""Which column holds which field, told from the columns' names alone."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import INPUTS, TIMED, Kind, Type
from coldcast.reading.limits import MAX_COLUMNS
from coldcast.reading.options import Reading
from coldcast.reading.profile import ALL_FIELDS, BUILT_IN, Names, Profile, load
from coldcast.reading.values.cells import folded

HEADER_ROWS = 100  # searched for the header, since titles may stand above it


@dataclass(frozen=True)
class Layout:
    profile: str
    names: tuple[str, ...]
    columns: dict[str, int]  # field: place in `names`

    def time_is_headed(self, pattern: str) -> bool:
        """Whether the name of the column of times or dates holds the pattern."""
        places = (self.columns[field] for field in ("time", "date") if field in self.columns)
        return any(re.search(pattern, folded(self.names[place])) for place in places)


class Unfit(ColdcastError):
    """The names do not say where a field is. `found` counts the fields that they do place."""

    def __init__(self, message: str, found: int) -> None:
        super().__init__(message)
        self.found = found


class ColumnMapper:
    """Lays out headers for one kind of input."""

    def __init__(self, kind: Kind, reading: Reading) -> None:
        self.kind, self.spec = kind, INPUTS[kind]
        self.named = _pairs(reading.column, kind)
        self.constants = _pairs(reading.constant, kind)
        self.forced = reading.profile if reading.profile and load(reading.profile).covers(kind) else None

    @property
    def has_usual_names(self) -> bool:
        return not (self.forced or self.named)

    def header(self, rows: Iterable[Sequence[str]]) -> tuple[int, Layout]:
        """The row that places the most fields, and its layout. Titles may stand above it."""
        best: tuple[int, int, Layout | Unfit] = (0, 0, Unfit(self._no_header(), 0))
        profiles = ("plain", self.forced) if self.forced else BUILT_IN
        tiers = (tier for name in profiles for field in _tiers(name, self.kind).values() for tier in field)
        known = set(map(key, self.named.values())).union(*tiers) - {""}
        for place, names in enumerate(rows):
            if not _Header(names).has_any(known):
                continue
            try:
                layout = self.layout(names)
                best = max(best, (len(layout.columns), place, layout), key=lambda each: each[0])
            except Unfit as unfit:
                shown = ", ".join(name.strip()[:40] for name in names[:40] if name.strip())
                listed = Unfit(f"{unfit} (the columns are {shown!r})", unfit.found)
                best = max(best, (unfit.found, place, listed), key=lambda each: each[0])
        if isinstance(best[2], Unfit):
            raise best[2]
        return best[1], best[2]

    def layout(self, names: Sequence[str], *, of_one_row: bool = False) -> Layout:
        if len(names) > MAX_COLUMNS:
            raise Unfit(f"there are more than {MAX_COLUMNS:,} columns", len(ALL_FIELDS))
        header = _Header(names)
        name = self.forced or next(name for name in BUILT_IN if self._detects(name, header))
        profile, own = load(name), _tiers(name, self.kind)
        found = {}
        for field, spec in self.spec.columns.items():
            plain = [] if own.get(field) == [] else _tiers("plain", self.kind).get(field, [])
            # A profile that one stray name can bring in must not outrank the field's own name.
            first = [] if self.forced or profile.detect or name == "plain" else [[key(field)]]
            # "Shelf life (months)" is no shelf life in days.
            found[field] = header.find([*first, *own.get(field, []), *plain], any_unit=spec.type is not Type.DAYS)
        if "location" in found and found["warehouse"] == found["location"]:
            found["warehouse"] = []
        self._override(found, header)
        found = {field: places for field, places in found.items() if places}
        # A plan is withdrawn by its id and status alone, unless a column that is not read could be what it lacks.
        withdraws = self.spec.without_id and "id" in found and found.keys() & {"status", "cancelled"}
        if not (withdraws and (of_one_row or len(found) == len(names))):
            self._check_required(found, profile)
        self._check(found, profile, names)
        return Layout(name, tuple(names), {field: places[0] for field, places in found.items()})

    def _detects(self, name: str, header: "_Header") -> bool:
        """By the profile's own names for all of its `detect` fields, or with none listed, for any field."""
        if detect := load(name).detect:
            # Ledgers are told by their orders' columns, so that one given as balances is known for what it is.
            own = _tiers(name, Kind.ORDERS)
            return self.kind in TIMED and all(header.find(own[field]) for field in detect)
        return name == "plain" or any(header.find(tiers) for tiers in _tiers(name, self.kind).values())

    def _override(self, found: dict[str, list[int]], header: "_Header") -> None:
        given = {field: header.named(name) for field, name in self.named.items()}
        if given.get("time") or given.get("date"):
            found["time"] = found["date"] = []
        if given.get("quantity"):
            found["plus"] = []
        if found.get("kind") in given.values():
            found["kind"] = []
        found |= {field: places for field, places in given.items() if places or not self.named[field]}

    def _check_required(self, found: dict[str, list[int]], profile: Profile) -> None:
        placed = {*found, *self.constants, *(["time"] if "date" in found else [])}
        rules = profile.rules(self.kind)
        tested = [field for test in rules.take for field, pattern in test.items() if not re.fullmatch(pattern, "")]
        if missing := [field for field in dict.fromkeys((*self.spec.required, *tested)) if field not in placed]:
            options = " ".join(f"--column {field}=NAME" for field in missing)
            single = ", or --constant sku=NAME if all rows are of one item" if "sku" in missing else ""
            raise Unfit(f"no column is known as {' or '.join(missing)}; give {options}{single}", len(found))

    def _check(self, found: dict[str, list[int]], profile: Profile, names: Sequence[str]) -> None:
        if not profile.covers(self.kind):
            raise Unfit(f"these are the columns of {profile.title}, which holds no {self.kind}", len(found))
        for field, places in found.items():
            if len(places) > 1:
                tied = " and ".join(repr(names[place].strip()) for place in places[:2])
                raise Unfit(f"both {tied} could be the {field}; give --column {field}=NAME or rename one", len(found))

    def _no_header(self) -> str:
        fields = ", ".join(self.spec.required)
        return f"none of the first {HEADER_ROWS} rows names a column ({fields}); add a header, or give --column"


class _Header:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._whole: dict[str, list[int]] = {}
        self._less_unit: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            text = folded(name[:200])
            self._whole.setdefault(key(text), []).append(place)
            if unit := re.search(r"[(\[].*[)\]]$", text):
                self._less_unit.setdefault(key(text[: unit.start()]), []).append(place)

    def find(self, tiers: list[list[str]], *, any_unit: bool = True) -> list[int]:
        """The places of the best name that is there. "Quantity (kg)" counts as "Quantity" if nothing else does."""
        for tier in tiers:
            for places in (self._whole, self._less_unit) if any_unit else (self._whole,):
                if found := [place for name in tier for place in places.get(name, [])]:
                    return found
        return []

    def has_any(self, keys: set[str]) -> bool:
        return not (keys.isdisjoint(self._whole) and keys.isdisjoint(self._less_unit))

    def named(self, name: str) -> list[int]:
        exact = [place for place, each in enumerate(self._names) if each.strip() == name]
        return (exact or self._whole.get(key(name), [])) if name else []


def count_titles(above: Sequence[Sequence[str]], layout: Layout) -> int:
    """The rows above the header, which must not be data, as they are in a file whose lines were sorted."""
    places = [layout.columns.get(field) for field in ("date" if "date" in layout.columns else "time", "quantity")]
    for number, row in enumerate(above, 1):
        cells = [row[place] for place in places if place is not None and place < len(row)]
        if len(cells) == 2 and re.match(r"\s*\d{2}", cells[0]) and re.fullmatch(r"[-\d.,\s]*\d\s*", cells[1]):
            raise ColdcastError(f"row {number} looks like data but stands above the header; move the header to the top")
    return len(above)


def key(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


@cache
def _tiers(profile: str, kind: Kind) -> dict[str, list[list[str]]]:
    def keys(names: Names) -> list[list[str]]:
        return [[key(name) for name in ([tier] if isinstance(tier, str) else tier)] for tier in names]

    fields = INPUTS[kind].columns
    return {field: keys(names) for field in fields if (names := load(profile).names(kind, field)) is not None}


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
