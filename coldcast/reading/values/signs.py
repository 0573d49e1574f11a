"""Which way the goods of a row went."""

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.reading.options import Sign
from coldcast.reading.profile import Section

_HANDFUL = 10  # rows; in a ledger the receipts outweigh the sales, so beyond these their count alone decides


class Signs:
    """Turns quantities so that a sale or a receipt is positive. One convention holds for a whole file."""

    def __init__(self, given: Sign | None, *, learn: bool) -> None:
        self.sign = given
        self._given = given
        self._learning = learn and not given
        self._unsigned = self._learning  # until a negative quantity is seen
        self._used: set[Sign] = set()
        self._forward = self._backward = 0
        self._net = 0.0

    def turn(self, quantity: pl.Series, reverse: pl.Series, rules: Section) -> tuple[pl.Series, pl.Series]:
        """The quantities, and the rows whose sign is at odds with their kind."""
        self._unsigned = self._unsigned and not (quantity < 0).any()
        self.sign = self._given or rules.sign
        kind_gives_direction = self.sign is Sign.NEGATIVE and bool(rules.take and rules.reverse)
        if self._unsigned and (kind_gives_direction or reverse.any()):
            self.sign = Sign.UNSIGNED
            self._used.add(self.sign)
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
        if self._used and not self._unsigned:
            return True
        if of_orders and self._backward > max(self._forward, 1) and (self._net < 0 or self._backward >= _HANDFUL):
            raise ColdcastError(
                f"{self._backward:,} rows would be returns and {self._forward:,} sales; say which sign a sale has "
                "with --sign negative or --sign positive, and if the file holds other movements too, give a --profile"
            )
        return False
