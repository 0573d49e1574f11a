"""How one source writes its values: the order of its dates, its decimal mark and its sign."""

from coldcast.domain.inputs import INPUTS, TIMED, Kind
from coldcast.domain.settings import Site
from coldcast.reading.options import DecimalMark, Meaning, Reading
from coldcast.reading.profile import NUMBERS
from coldcast.reading.values.cells import word
from coldcast.reading.values.numbers import Numbers
from coldcast.reading.values.signs import Signs
from coldcast.reading.values.times import Times


class Conventions:
    """A file learns them as it is read. A message is on its own, so it has only the settings."""

    def __init__(
        self, kind: Kind, site: Site, reading: Reading, *, learn: bool, mark: DecimalMark | None, point_is_usual: bool
    ) -> None:
        self._kind, self._spec, self.grain = kind, INPUTS[kind], site.grain
        pairs = (pair.rpartition("=") for pair in reading.word)
        self.words = {word(text): Meaning(meaning.strip()) for text, _, meaning in pairs}
        self.signs = Signs(reading.sign if kind is Kind.ORDERS else None, learn=learn)
        self.numbers = {
            field: Numbers(reading.decimal or mark, learn=learn, point_is_usual=point_is_usual)
            for field in self._spec.public
            if field in NUMBERS
        }
        self.times = Times(site.time_zone, reading.date_order, learn=learn)

    def decide(self) -> bool:
        """Decide from all that was read, or ask. True if some of it was read otherwise, and must be read again."""
        clues = {clue for numbers in self.numbers.values() for clue in numbers.clues}
        vital = self._spec.required if self._kind in TIMED else self.numbers
        again = [
            each.decide(clues, needed_as=field if field in vital else None) for field, each in self.numbers.items()
        ]
        again.append(self.times.decide())
        return self.signs.decide(of_orders=self._kind is Kind.ORDERS) or any(again)
