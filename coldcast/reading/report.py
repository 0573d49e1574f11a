"""The report of one table: how it was read, and what became of each row."""

from collections import Counter

import polars as pl

from coldcast.domain.events import REJECTED, SCHEMAS
from coldcast.domain.inputs import Kind
from coldcast.reading.blocks import Checked
from coldcast.reading.layout import Layout
from coldcast.reading.profile import load
from coldcast.reading.values.cells import bare, distinct_of
from coldcast.reading.values.codes import code, unit
from coldcast.reading.values.conventions import Conventions


class ReadReport:
    def __init__(self, source: str, kind: Kind, description: str, conventions: Conventions) -> None:
        self.source, self.kind, self.description, self.conventions = source, kind, description, conventions
        self.events, self.rejected = SCHEMAS[kind].to_frame(), REJECTED.to_frame()
        self.passed: Counter[str] = Counter()
        self.blanked: Counter[str] = Counter()
        self.notes: list[str] = []
        self.layout: Layout | None = None
        self.blank_warehouses = False
        self.sheet: str | None = None
        self.examples: dict[str, str] = {}  # the first row taken, as it was written
        self.labels: dict[str, set[str]] = {}  # the kinds and statuses of the rows taken
        self.units: set[tuple[str | None, str | None]] = set()  # (sku, unit)

    def note(self, layout: Layout, cells: pl.DataFrame, checked: Checked) -> None:
        self.passed += checked.passed
        self.blanked.update(row["fault"] for row in checked.blanked)
        if not self.layout or len(layout.columns) > len(self.layout.columns):
            self.layout = layout
        if checked.events.is_empty():
            return
        self.blank_warehouses |= "warehouse" in cells and cells["warehouse"].has_nulls()
        if not self.examples:
            first = cells.filter(pl.col("row") == checked.events["row"][0]).cast(pl.String).row(0, named=True)
            self.examples = {field: text for field, text in first.items() if text}
        fields = [field for field in ("kind", "status", "unit") if field in cells and "sku" in cells]
        taken = cells.join(checked.events.select("row"), "row", "semi") if fields else cells
        for field in fields:
            if field == "unit":
                pairs, pattern = taken.select("sku", "unit").unique().rows(), load(layout.profile).sku_pattern
                self.units.update((code(sku, pattern), unit(text)) for sku, text in pairs if sku and unit(text or ""))
            else:
                self.labels.setdefault(field, set()).update(bare(text) for text in distinct_of(taken[field]) if text)

    def summary(self) -> list[str]:
        """The reconciliation in one line, and below it whatever the reader should know."""
        profile = self.layout.profile if self.layout else "plain"
        known_as = "" if profile == "plain" else f" (read as {load(profile).title})"
        counts = [f"{self.events.height:,} row{'s' * (self.events.height != 1)} of {self.kind} taken"]
        if self.passed:
            counts.append(f"{self.passed.total():,} passed over ({commonest(self.passed)})")
        if self.rejected.height:
            counts.append(f"{self.rejected.height:,} rejected ({commonest(Counter(self.rejected['reason']))})")
        notes = [*self.notes, *(f"left blank in {count:,} rows: {why}" for why, count in self.blanked.most_common())]
        lines = [f"{self.source}{known_as}: {', '.join(counts)}", *(f"  {note}" for note in notes)]
        return list(map(printable, lines))


def commonest(counts: Counter[str], most: int = 3) -> str:
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return "; ".join([f"{count:,}: {what}" for what, count in ranked[:most]] + ["…"] * (len(ranked) > most))


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
