"""How one source writes its values: the order of its dates, its decimal mark and its sign."""

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import INPUTS, TIMED, Kind
from coldcast.domain.settings import Site
from coldcast.reading.options import Meaning, Reading, Sign
from coldcast.reading.profile import NUMBERS, Section, load
from coldcast.reading.values.cells import word
from coldcast.reading.values.numbers import Numbers
from coldcast.reading.values.times import Times

_HANDFUL = 10  # rows; in a ledger the receipts outweigh the sales, so beyond these their count alone decides


class Conventions:
    """A file learns them as it is read. A message is on its own, so it has only the settings."""

    def __init__(self, kind: Kind, site: Site, reading: Reading, profile: str | None, *, learn: bool, point: bool):
        """`point` is whether the format's usual decimal mark is the point."""
        self._kind, self._spec, self.grain = kind, INPUTS[kind], site.grain
        pairs = (pair.rpartition("=") for pair in reading.word)
        self.words = {word(text): Meaning(meaning.strip()) for text, _, meaning in pairs}
        self.signs = Signs(reading.sign if kind is Kind.ORDERS or reading.sign is Sign.UNSIGNED else None, learn=learn)
        mark = reading.decimal or load(profile or "plain").decimal
        fields = (field for field in self._spec.public if field in NUMBERS)
        self.numbers = {field: Numbers(mark, learn=learn, point_is_usual=point) for field in fields}
        self.times = Times(site.time_zone, reading.date_order, learn=learn)

    def decide(self) -> bool:
        """Decide from all that was read, or ask. True if some of it was read otherwise, and must be read again."""
        clues = {clue for numbers in self.numbers.values() for clue in numbers.clues}
        vital = self._spec.required if self._kind in TIMED else self.numbers
        again = [each.decide(clues, needed_as=name if name in vital else None) for name, each in self.numbers.items()]
        return any([*again, self.times.decide(), self.signs.decide(of_orders=self._kind is Kind.ORDERS)])


class Signs:
    """Turns quantities so that a sale or a receipt is positive. One convention holds for a whole file."""

    def __init__(self, given: Sign | None, *, learn: bool) -> None:
        self.sign = self._given = given
        self._learning = self._unsigned = learn and not given  # unsigned until a negative quantity is seen
        self._assumed = False  # that it is unsigned, in turning some rows
        self._forward = self._backward = 0
        self._net = 0.0

    def turn(self, quantity: pl.Series, reverse: pl.Series, rules: Section) -> tuple[pl.Series, pl.Series]:
        """The quantities, and the rows whose sign is at odds with their kind."""
        self._unsigned = self._unsigned and not (quantity < 0).any()
        self.sign = self._given or rules.sign
        kind_gives_direction = self.sign is Sign.NEGATIVE and bool(rules.take and rules.reverse)
        if self._unsigned and (kind_gives_direction or reverse.any()):
            self.sign, self._assumed = Sign.UNSIGNED, True
        if self.sign is Sign.NEGATIVE:
            quantity = 0 - quantity
        elif self.sign is Sign.UNSIGNED:
            quantity = (0 - quantity).zip_with(reverse, quantity)
        at_odds = reverse & (quantity > 0) if reverse.any() else reverse
        if kind_gives_direction and self.sign is Sign.NEGATIVE:
            at_odds |= ~reverse & (quantity < 0)
        return quantity, at_odds

    def count(self, taken: pl.Series) -> None:
        """Note the quantities that were taken, for `decide` to judge."""
        if self._learning:
            self._forward += int((taken > 0).sum())
            self._backward += int((taken < 0).sum())
            self._net += float(taken.sum())

    def decide(self, *, of_orders: bool) -> bool:
        """True if the file must be read again."""
        if not self._learning:
            return False
        self._learning = False
        if self._assumed and not self._unsigned:
            return True
        if of_orders and self._backward > max(self._forward, 1) and (self._net < 0 or self._backward >= _HANDFUL):
            raise ColdcastError(
                f"{self._backward:,} rows would be returns and {self._forward:,} sales; say which sign a sale has "
                "with --sign negative or --sign positive, and if the file holds other movements too, give a --profile"
            )
        return False
