"""The rules for single rows, the same for files and messages: cells go in, and events and rejections come out."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl

from coldcast.domain.events import SCHEMAS
from coldcast.domain.inputs import INPUTS, MAX_QUANTITY, PRICE_TYPES, TIMED, Field, Kind, Shape, Type
from coldcast.reading.blocks import Checked, as_text
from coldcast.reading.layout import Layout
from coldcast.reading.limits import EARLIEST, MAX_AHEAD
from coldcast.reading.profile import load, matches
from coldcast.reading.rules.matching import LABELS, Matcher
from coldcast.reading.values import codes, numbers, spellings
from coldcast.reading.values.cells import bare, filled, is_blank, null_where, per_value, written
from coldcast.reading.values.conventions import Conventions

UNKNOWN = "is not a known word"
_OTHER_RULES = {Shape.LINES: "skip, cancel or reverse", Shape.READINGS: "block or skip", Shape.KEYED: "cancel"}
_READERS: dict[Type, Callable[[str], Any]] = {Type.SHARE: numbers.share, Type.DEGREES: numbers.degrees}
_READERS |= {Type.UNIT: codes.unit, Type.TEXT: codes.label, Type.WEEKDAYS: spellings.weekdays}
_READERS |= {Type.FLAG: lambda text: matches("@yes", text) or (False if matches("@no", text) else None)}
_WHY = {Type.FLAG: "is neither true nor false", Type.WEEKDAYS: "is no list of days such as Mon Thu"}
_WHY |= {Type.INTEGER: "is not a whole number", Type.PRICE_TYPE: f"is none of {', '.join(PRICE_TYPES)}"}

Why = Callable[[str], str] | str
Faults = list[tuple[pl.Series, str, Why]]


class RowChecker:
    """Checks one block of cells."""

    def __init__(self, kind: Kind, layout: Layout, conventions: Conventions, cells: pl.DataFrame) -> None:
        self._kind, self._profile, self._conventions = kind, load(layout.profile), conventions
        self._spec, self._rules, self._traits = INPUTS[kind], self._profile.rules(kind), layout.traits
        absent = [field for field in self._spec.required if field not in cells]
        self._cells = cells.with_columns(**dict.fromkeys(absent, pl.lit(None, pl.String))) if absent else cells
        self._matcher = Matcher(self._cells, self._rules, conventions.words)
        self._values: dict[str, pl.Series] = {}
        self._faults: Faults = []
        self._blanked: Faults = []
        self._passed: Counter[str] = Counter()

    def check(self, *, source: str, now: datetime) -> Checked:
        self._keep_movements()
        if self._cells.is_empty():
            return Checked(SCHEMAS[self._kind].to_frame(), [], [], self._passed)
        if "fault" in self._cells:
            self._fault(self._cells["fault"].is_not_null(), "fault", str)
        reverse, self._values["cancelled"] = self._matcher.rows("reverse"), self._matcher.rows("cancel")
        for name, rows in self._matcher.unknown():
            self._fault(rows & ~self._values["cancelled"], name, partial(_unknown, name, self._spec.shape))
        for field in (field for name, field in self._spec.columns.items() if name in self._cells):
            if field.type is Type.TIME:
                self._read_time(field.name, now)
            elif field.type in (Type.CODE, Type.ID):
                self._read_code(field, reverse)
            elif field.type is Type.QUANTITY and field.required:
                self._read_quantity(reverse)
            elif not field.reader_only and field.type is not Type.STATUS:
                self._read_detail(field)
        if self._spec.without_id:
            self._check_plans()
        checked = self._split(source)
        if self._kind is Kind.ORDERS and not reverse.all():
            self._conventions.signs.count(checked.events["quantity"])
        return checked

    def _keep_movements(self) -> None:
        """Drop the rows that are not of this kind of input."""
        if self._spec.shape is Shape.READINGS:
            quantity = self._cells["quantity"]
            if (blank := quantity.cast(pl.Float64, strict=False).is_nan().fill_null(True)).any():
                self._pass_over(blank.scatter(blank.arg_true(), ~written(quantity.filter(blank))), "blank balance")
            self._pass_over(self._matcher.rows("cancel"), "cancelled")
        other = self._matcher.rows("skip")
        if self._rules.take:
            other |= ~(self._matcher.rows("take") | self._matcher.rows("reverse"))
        self._pass_over(other, f"not {self._kind}", *(field for field in LABELS if field in self._cells))

    def _pass_over(self, rows: pl.Series, why: str, *fields: str) -> None:
        for field in {"fault", "tombstone"}.intersection(self._cells.columns):
            rows &= self._cells[field].is_null()
        if not rows.any():
            return
        passed = self._cells.filter(rows)
        if self._kind in TIMED:  # they too show how the source writes its values
            self._conventions.times.read_days(passed["time"])
            self._conventions.numbers["quantity"].read(passed["quantity"])
        for *texts, count in passed.group_by(pl.lit(why), *fields).len().iter_rows():
            self._passed[", ".join(filter(None, (bare(text or "")[:40] for text in texts)))] += count
        self._cells = self._cells.filter(~rows)
        self._matcher = Matcher(self._cells, self._rules, self._conventions.words)

    def _read_time(self, field: str, now: datetime) -> None:
        times = self._conventions.times
        time, timed = times.read(self._cells[field], in_utc="utc" in self._traits)
        microseconds = time.to_physical()
        self._fault(microseconds < int(EARLIEST.timestamp() * 1e6), field, f"is before {EARLIEST.year}")
        self._fault(microseconds > int((now + MAX_AHEAD).timestamp() * 1e6), field, "is over a day in the future")
        if self._spec.shape is Shape.READINGS and self._traits & {"closing", "ledger"}:
            time = times.at_days_end(time, timed, midnight_too="closing" in self._traits)
        self._values["timed"] = timed
        self._take(field, time, times.why)

    def _read_code(self, field: Field, reverse: pl.Series) -> None:
        name, texts = field.name, self._cells[field.name]
        if name == "warehouse" and "counterpart" in self._cells:
            texts = self._cells["counterpart"].zip_with(reverse, texts)
        read = partial(codes.code, pattern=getattr(self._profile, f"{name}_pattern", None))
        self._take(name, codes.line_ids(texts) if field.type is Type.ID else per_value(texts, read, pl.String))
        self._fault(self._values[name] == "", name, codes.fault)

    def _read_quantity(self, reverse: pl.Series) -> None:
        cells, reader = self._cells, self._conventions.numbers["quantity"]
        quantity = reader.read(cells["quantity"])
        for name in (name for name in ("plus", "minus", "outstanding") if name in cells):
            other = reader.read(cells[name])
            self._fault(other.is_null() & written(cells[name]), name, reader.why)
            if name == "plus":
                self._fault(quantity.is_null() & written(cells["quantity"]), "quantity", reader.why)
                quantity = (quantity + other).fill_null(quantity).fill_null(other)
            elif name == "minus":
                quantity -= other.fill_null(0)
            else:
                self._values["received"] = (quantity - other).clip(0)
        if self._spec.shape is Shape.LINES:
            cancelled, void = self._values["cancelled"], self._matcher.rows("void")
            if quantity.has_nulls():
                quantity = quantity.set((cancelled | void) & quantity.is_null(), 0.0)
            quantity, at_odds = self._conventions.signs.turn(quantity, reverse, self._rules)
            # A void with a sale's sign is that sale, struck out. With the other sign it takes back an earlier row.
            self._values["cancelled"] = cancelled | (void & (quantity >= 0))
            self._fault(at_odds, "quantity", "has the wrong sign for its kind; give --sign")
        elif self._spec.shape is Shape.KEYED:
            self._fault(quantity < 0, "quantity", "is negative")
        self._take("quantity", quantity, reader.why)
        absurd = (quantity >= MAX_QUANTITY) | (quantity <= -MAX_QUANTITY)  # polars puts NaN above every number
        self._fault(absurd, "quantity", "is a billion or more")

    def _read_detail(self, field: Field) -> None:
        name, cells, times = field.name, self._cells[field.name], self._conventions.times
        why: Why = _WHY.get(field.type, "")
        if field.type is Type.BLOCKED:
            name, values = "blocked", self._matcher.rows("block")
        elif field.type is Type.DATE:
            values, why = times.read_days(cells, months=name == "expires"), times.why
        elif field.type is Type.INTEGER:
            values = numbers.whole(cells)
        elif field.type is Type.PRICE_TYPE:
            values = per_value(cells, self._price_type, pl.String)
        elif field.type in _READERS:
            values = per_value(cells.cast(pl.String), _READERS[field.type], SCHEMAS[self._kind][name])
        elif field.type is Type.DAYS:
            units = self._cells.get_column(name.replace("days", "unit"), default=None)
            values = self._conventions.numbers[name].read_days(cells, units)
        else:
            values = self._conventions.numbers[name].read(cells)
        if values.dtype == pl.Float64:
            low, high = field.limits
            if low > 0 and (none := values == 0).any():  # as systems write that there is none
                self._cells = self._cells.with_columns(null_where(cells, none))
            values = null_where(values, (values < low) | (values > high))
            why = f"is not a number from {round(low, 3):,g} to {high:,.0f}"
        self._take(name, values.fill_null(self._values[name]) if name in self._values else values, why)

    def _check_plans(self) -> None:
        values, none = self._values, filled(None, pl.Date, self._cells.height)
        start, end = values.get("start", none), values.get("end", none)
        self._fault(end < start, "end", "is before the start")
        self._fault(start < EARLIEST.date(), "start", f"is before {EARLIEST.year}")
        if self._kind is Kind.ADJUSTMENTS:
            factor, quantity = (values.get(name, none).is_not_null() for name in ("factor", "quantity"))
            self._fault(~values["cancelled"] & (factor == quantity), "row", "needs either a factor or a quantity")
            self._fault(~values["cancelled"] & quantity & end.is_null(), "quantity", "needs an end")

    def _price_type(self, text: str) -> str | None:
        patterns = [*self._profile.price_types.items(), *load("plain").price_types.items()]
        return next((name for name, pattern in patterns if name in PRICE_TYPES and matches(pattern, text)), None)

    def _take(self, field: str, values: pl.Series, why: Why = "is missing") -> None:
        """A sale, a stock or a promotion counts without an expiry or price that cannot be read. All else is vital."""
        self._values[field], cells = values, self._cells.get_column(field, default=values)
        if field in self._spec.required and values.has_nulls():
            self._fault(values.is_null() & (written(cells) | ~self._withdraws()), field, why)
        elif values.null_count() > cells.null_count() and self._spec.columns[field].type is not Type.ID:
            vital = field != "discount" if self._spec.shape is Shape.KEYED else field == "due"
            (self._faults if vital else self._blanked).append((values.is_null() & written(cells), field, why))

    def _withdraws(self) -> pl.Series:
        """The rows that need no more than their id."""
        none = filled(None, pl.String, self._cells.height)
        named = self._cells.get_column("id" if self._spec.without_id else "tombstone", default=none)
        return self._values["cancelled"] & codes.line_ids(named).is_not_null()

    def _fault(self, rows: pl.Series, field: str, why: Why) -> None:
        if rows.any():
            self._faults.append((rows.fill_null(False), field, why))

    def _split(self, source: str) -> Checked:
        cells, values, height = self._cells, self._values | {"row": self._cells["row"]}, self._cells.height
        warehouse = values.get("warehouse", filled(None, pl.String, height))
        if (default := self._spec.columns["warehouse"].default) and warehouse.has_nulls():
            usual = null_where(filled(default, pl.String, height), values["sku"].is_null())  # a tombstone has none
            values["warehouse"] = warehouse.fill_null(usual)
        schema = dict(SCHEMAS[self._kind]) | ({"order": pl.String} if self._kind is Kind.PURCHASES else {})
        for name in schema.keys() - values:
            values[name] = filled(source if name == "source" else None, schema[name], height)
        events = pl.DataFrame({name: values[name].cast(dtype) for name, dtype in schema.items()})
        left, faulty = filled(True, pl.Boolean, height), list[dict[str, Any]]()
        for rows, field, why in self._faults:
            faulty += _with_reasons(cells.filter(rows & left), field, why)
            left &= ~rows
        blanked = [row for rows, at, why in self._blanked for row in _with_reasons(cells.filter(rows & left), at, why)]
        return Checked(events.filter(left) if faulty else events, faulty, blanked, self._passed)


def _with_reasons(cells: pl.DataFrame, field: str, why: Why) -> Iterator[dict[str, Any]]:
    for row in as_text(cells):
        text = "" if row[field] is None else str(row[field])
        reason = "is missing" if is_blank(text) else why if isinstance(why, str) else why(text)
        yield row | {"fault": text if field == "fault" else f"{field} {reason}"}


def _unknown(field: str, shape: Shape, text: str) -> str:
    text = bare(text)[:60]
    advice = f"--word {shlex.quote(f'{text}=count')} (or {_OTHER_RULES[shape]})"
    return f"{text!r} {UNKNOWN}; give {advice}, or --column {field}= if the column does not say which rows count"
