"""The rules for single rows, the same for files and messages: cells go in, and events and rejections come out."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from functools import partial, reduce
from operator import or_

import polars as pl

from coldcast.domain import units
from coldcast.domain.events import SCHEMAS
from coldcast.domain.inputs import INPUTS, MAX_QUANTITY, PRICE_TYPES, TIMED, Field, Input, Kind, Shape, Type
from coldcast.reading.blocks import Checked
from coldcast.reading.limits import EARLIEST, MAX_AHEAD, MAX_CODE_LENGTH
from coldcast.reading.profile import Profile, load
from coldcast.reading.rules.matching import LABELS, Matcher
from coldcast.reading.values.cells import (
    bare,
    code,
    code_fault,
    filled,
    folded,
    is_blank,
    line_ids,
    null_where,
    per_value,
    sku_code,
    word,
)
from coldcast.reading.values.conventions import Conventions
from coldcast.reading.values.numbers import degrees, share
from coldcast.reading.values.spellings import weekdays

UNKNOWN = "is not a known word"
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_WITHOUT_THOUSANDS = {Type.SHARE: share, Type.DEGREES: degrees}

Why = Callable[[str], str | None]


class RowChecker:
    """Checks one block of cells."""

    def __init__(self, kind: Kind, profile: Profile, conventions: Conventions, cells: pl.DataFrame) -> None:
        self._kind, self._profile, self._conventions = kind, profile, conventions
        self._spec, self._rules = INPUTS[kind], profile.rules(kind)
        absent = [field for field in self._spec.required if field not in cells]
        self._cells = cells.with_columns(**dict.fromkeys(absent, pl.lit(None, pl.String))) if absent else cells
        self._matcher = Matcher(self._cells, self._rules, conventions.words)
        self._blanked: Counter[str] = Counter()
        self._values: dict[str, pl.Series] = {}
        self._faults: list[tuple[pl.Series, str, Why]] = []
        self._passed: Counter[str] = Counter()

    def check(self, *, source: str, now: datetime) -> Checked:
        reverse = self._keep_movements()
        if self._cells.is_empty():
            return Checked(
                SCHEMAS[self._kind].to_frame(), self._cells.with_columns(fault=pl.lit("")), self._passed, self._blanked
            )
        if "fault" in self._cells:
            self._fault(self._cells["fault"].is_not_null(), "fault", str)
        self._cancelled = self._matcher.rows("cancel")
        for name, rows in sorted(self._matcher.unknown(), key=lambda pair: pair[0]):
            self._fault(rows & ~self._cancelled, name, partial(_unknown, self._spec))
        for field in self._present(Type.TIME):
            self._read_time(field.name, now)
        self._read_codes(reverse)
        if self._present(Type.QUANTITY):
            self._read_quantity(reverse)
        self._read_details()
        if self._spec.without_id:
            self._check_plans()
        checked = self._split(source)
        if self._kind is Kind.ORDERS and not reverse.all():
            self._conventions.signs.count(checked.events["quantity"])
        return checked

    def _present(self, *types: Type) -> list[Field]:
        return [field for field in self._spec.fields if field.type in types and field.name in self._cells]

    def _keep_movements(self) -> pl.Series:
        """Drop the rows that are not of this kind of input. Returns which of the rest are returns or reversals."""
        if self._spec.shape is Shape.READINGS:
            self._pass_over(self._blank_balances(), "blank balance")
            self._pass_over(self._matcher.rows("cancel"), "cancelled")
        other = self._matcher.rows("skip")
        if self._rules.take:
            other |= ~(self._matcher.rows("take") | self._matcher.rows("reverse"))
        self._pass_over(other, f"not {self._kind}", *(field for field in LABELS if field in self._cells))
        return self._matcher.rows("reverse")

    def _blank_balances(self) -> pl.Series:
        quantity = self._cells["quantity"]
        unknown = quantity.cast(pl.Float64, strict=False).is_nan().fill_null(True)
        if unknown.any() and quantity.dtype == pl.String:
            unknown.scatter(unknown.arg_true(), per_value(quantity.filter(unknown), is_blank, pl.Boolean))
        return unknown

    def _pass_over(self, rows: pl.Series, why: str, *fields: str) -> None:
        if "fault" in self._cells:
            rows &= self._cells["fault"].is_null()
        if not rows.any():
            return
        passed = self._cells.filter(rows)
        if self._kind in TIMED:
            self._conventions.times.observe(passed["time"])
            self._conventions.numbers["quantity"].observe(passed["quantity"])
        for *texts, count in passed.group_by(pl.lit(why), *fields).len().iter_rows():
            self._passed[", ".join(filter(None, (bare(text or "")[:40] for text in texts)))] += count
        self._cells = self._cells.filter(~rows)
        self._matcher = Matcher(self._cells, self._rules, self._conventions.words)

    def _read_time(self, field: str, now: datetime) -> None:
        times = self._conventions.times
        time, self._values["timed"] = times.read(self._cells[field])
        self._take(field, time, times.why)
        microseconds = time.to_physical()
        self._fault(microseconds < int(EARLIEST.timestamp() * 1e6), field, lambda _: f"is before {EARLIEST.year}")
        latest = int((now + MAX_AHEAD).timestamp() * 1e6)
        self._fault(microseconds > latest, field, lambda _: "is over a day in the future")

    def _read_codes(self, reverse: pl.Series) -> None:
        cells, pattern = self._cells, self._profile.sku_pattern
        for field in self._present(Type.CODE, Type.ID):
            name, texts = field.name, cells[field.name]
            if name == "warehouse" and "counterpart" in cells:
                texts = cells["counterpart"].zip_with(reverse, texts)
            read = partial(sku_code, pattern) if name == "sku" else code
            codes = line_ids(texts) if field.type is Type.ID else per_value(texts, read, pl.String)
            self._values[name] = codes.fill_null(field.default) if field.default and codes.has_nulls() else codes
            if field.required:
                self._take(name, codes)
            self._fault(codes == "", name, lambda text: code_fault(bare(text)) or "is not a code")

    def _read_quantity(self, reverse: pl.Series) -> None:
        cells, numbers = self._cells, self._conventions.numbers["quantity"]
        quantity = numbers.read(cells["quantity"])
        if "plus" in cells:
            plus = numbers.read(cells["plus"])
            self._fault(plus.is_null() & _written(cells["plus"]), "plus", numbers.why)
            self._fault(quantity.is_null() & _written(cells["quantity"]), "quantity", numbers.why)
            quantity = (quantity + plus).fill_null(quantity).fill_null(plus)
        if self._spec.shape is Shape.LINES:
            cancelled, void = self._cancelled, self._matcher.rows("void")
            if quantity.has_nulls():
                quantity = quantity.set((cancelled | void) & quantity.is_null(), 0.0)
            quantity, at_odds = self._conventions.signs.turn(quantity, reverse, self._rules)
            # A void with a sale's sign is that sale, struck out. With the other sign it takes back an earlier row.
            self._values["cancelled"] = cancelled | (void & (quantity >= 0))
            self._fault(at_odds, "quantity", lambda _: "has the wrong sign for its kind; give --sign")
        self._take("quantity", quantity, numbers.why)
        if self._spec.shape is Shape.KEYED:
            self._fault(quantity < 0, "quantity", lambda _: "is negative")
        absurd = (quantity >= MAX_QUANTITY) | (quantity <= -MAX_QUANTITY)  # polars puts NaN above every number
        self._fault(absurd, "quantity", lambda _: "is a billion or more")

    def _read_details(self) -> None:
        conventions = self._conventions
        for field in filter(None, map(self._spec.public.get, self._cells.columns)):
            name, cells = field.name, self._cells[field.name]
            match field.type:
                case Type.NUMBER | Type.DAYS | Type.SHARE | Type.DEGREES:
                    if read := _WITHOUT_THOUSANDS.get(field.type):
                        values = per_value(cells.cast(pl.String), read, pl.Float64)
                    else:
                        values = conventions.numbers[name].read(cells)
                    unset = (values == 0).fill_null(False) & (field.limits[0] > 0)  # as systems write "none"
                    values = null_where(values, (values < field.limits[0]) | (values > field.limits[1]))
                    self._take(name, values, partial(_out_of_range, field), unset=unset)
                case Type.DATE:
                    times = conventions.times if self._spec.shape is Shape.KEYED else conventions.optional_times
                    self._take(name, times.read_days(cells), times.why)
                case Type.INTEGER:
                    self._take(name, _whole(cells), lambda _: "is not a whole number")
                case Type.FLAG:
                    flags = per_value(cells.cast(pl.String), lambda text: _FLAGS.get(word(text)), pl.Boolean)
                    self._take(name, flags, lambda _: "is neither true nor false")
                case Type.BLOCKED:
                    self._values["blocked"] = self._matcher.rows("block")
                case Type.PRICE_TYPE:
                    self._take(
                        name,
                        per_value(cells, self._price_type, pl.Enum(PRICE_TYPES)),
                        lambda _: f"is none of {', '.join(PRICE_TYPES)}",
                    )
                case Type.WEEKDAYS:
                    self._take(
                        name, per_value(cells, weekdays, pl.String), lambda _: "is no list of days such as Mon Thu"
                    )
                case Type.TEXT | Type.UNIT:
                    self._values[name] = per_value(cells, _label if field.type is Type.TEXT else _unit, pl.String)
        for end in self._present(Type.DATE):
            if start := end.not_before:
                self._fault(self._values[end.name] < self._values[start], end.name, lambda _: "is before the start")
                self._fault(self._values[start] < EARLIEST.date(), start, lambda _: f"is before {EARLIEST.year}")

    def _check_plans(self) -> None:
        values, none = self._values, filled(None, pl.Float64, self._cells.height)
        values["cancelled"] = self._cancelled
        if self._kind is Kind.ADJUSTMENTS:
            factor, quantity, end = (values.get(name, none).is_not_null() for name in ("factor", "quantity", "end"))
            self._fault(~self._cancelled & (factor == quantity), "row", lambda _: "needs either a factor or a quantity")
            self._fault(~self._cancelled & quantity & ~end, "quantity", lambda _: "needs an end")

    def _price_type(self, text: str) -> str | None:
        patterns = [*self._profile.price_types.items(), *load("plain").price_types.items()]
        return next(
            (name for name, each in patterns if name in PRICE_TYPES and re.fullmatch(each, word(text), re.I)), None
        )

    def _take(
        self, field: str, values: pl.Series, why: Why = lambda _: "is missing", unset: pl.Series | bool = False
    ) -> None:
        """An optional value that cannot be read costs a plan or a term its row. A sale or a stock counts without it."""
        self._values[field], cells = values, self._cells[field]
        if field in self._spec.required and values.has_nulls():
            named = self._spec.without_id and "id" in self._cells
            withdrawn = self._cancelled & line_ids(self._cells["id"]).is_not_null() if named else False
            self._fault(values.is_null() & ~(withdrawn & ~_written(cells)), field, why)
        elif values.null_count() > cells.null_count():
            lost = values.is_null() & _written(cells) & (unset ^ True)
            if self._spec.shape is Shape.KEYED:
                self._fault(lost, field, why)
            else:
                self._blanked.update(
                    per_value(cells.filter(lost).cast(pl.String), partial(_reason, field, why), pl.String)
                )

    def _fault(self, rows: pl.Series, field: str, why: Why) -> None:
        if rows.any():
            self._faults.append((rows.fill_null(False), field, why))

    def _split(self, source: str) -> Checked:
        cells, schema = self._cells, SCHEMAS[self._kind]
        defaults = {field.name: field.default for field in self._spec.fields} | {"source": source}
        values = self._values | {"row": cells["row"]}
        events = pl.DataFrame(
            {
                field: values[field].cast(dtype)
                if field in values
                else filled(defaults.get(field), dtype, cells.height)
                for field, dtype in schema.items()
            }
        )
        if self._spec.without_id:
            bare_id = pl.all_horizontal(pl.col(self._spec.required).is_null())
            given = _written(cells["warehouse"]) if "warehouse" in cells else False
            events = events.with_columns(
                pl.when(~bare_id | given).then("warehouse"),
                **{name: values[name] for name in values.keys() & {"order"}},
            )
        if not self._faults:
            return Checked(events, pl.DataFrame(), self._passed, self._blanked)
        bad = reduce(or_, (rows for rows, _, _ in self._faults))
        faulty = cells.filter(bad)
        reasons = filled(None, pl.String, faulty.height)
        for rows, field, why in self._faults:
            here = rows.filter(bad) & reasons.is_null()
            texts = faulty[field].filter(here).cast(pl.String)
            reasons.scatter(here.arg_true(), per_value(texts, partial(_reason, field, why), pl.String))
        return Checked(events.filter(~bad), faulty.with_columns(fault=reasons), self._passed, self._blanked)


def _reason(field: str, why: Why, text: str) -> str | None:
    if field == "fault":
        return text
    return f"{field} is missing" if not bare(text) or folded(text) == "nan" else f"{field} {why(text)}"


def _written(cells: pl.Series) -> pl.Series:
    return ~per_value(cells.cast(pl.String), is_blank, pl.Boolean)


def _whole(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Int64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    return cells.str.strip_chars().str.strip_suffix(".0").cast(pl.Int64, strict=False)


def _unknown(spec: Input, text: str) -> str:
    rules = {Shape.LINES: "skip, cancel or reverse", Shape.READINGS: "block or skip", Shape.KEYED: "cancel"}[spec.shape]
    return f"{bare(text)[:40]!r} {UNKNOWN}; give --word {shlex.quote(f'{bare(text)[:40]}=count')}, or {rules} for count"


def _out_of_range(field: Field, _: str) -> str:
    return f"is not a number from {round(field.limits[0], 3):,g} to {field.limits[1]:,.0f}"


def _unit(text: str) -> str | None:
    return None if is_blank(text) else units.canonical(bare(text)[:MAX_CODE_LENGTH])


def _label(text: str) -> str | None:
    return " ".join(unicodedata.normalize("NFC", text)[: MAX_CODE_LENGTH * 5].split()) or None
