"""What orders and receipts say has happened since the last reading, and how far each feed is to be believed."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import Columns, column

_SIGN = np.array([[1], [-1]], np.float32)


@dataclass(kw_only=True)
class Ledger(Columns):
    """Arrays of two rows are for goods in and goods out. Each hour's net flow counts as one or the other."""

    booked: Array = column("booked")  # the change since the last reading
    unfilled: Array = column("unfilled")  # ordered beyond an empty shelf: never sent, or a receipt is missing
    reported: Array = column("reported", 2)
    trust: Array = column("trust", 2, fill=1)
    evidence: Array = column("evidence", 2)

    def believed(self, flow: Array) -> Array:
        return np.asarray(flow * self.trust[1] + np.maximum(flow, 0) * (self.trust[0] - self.trust[1]))

    def book(self, flow: Array) -> None:
        self.booked += self.believed(flow)
        self.reported += np.maximum(_SIGN * flow, 0)

    def stop_at_zero(self, available: Array) -> None:
        short = np.maximum(-available - self.booked, 0)
        self.booked += short
        self.unfilled += short

    def update(self, *, move: Array, observed: Array) -> None:
        """Where `observed` is 1, a reading shows that stock made a `move` beyond what was booked.

        trust += the feed's share of the change * (move / volume, within a limit that narrows as evidence grows).
        So it tracks a median, and stays full for a feed that is exact in most hours, whatever jumps come between.
        """
        volume = self.reported[0] + self.reported[1] + 1e-12
        share = observed * self.reported / (volume + np.abs(move))
        limit = 0.02 + 0.5 / (3 + self.evidence)
        self.trust = (self.trust + share * (_SIGN * (move / volume)).clip(-limit, limit)).clip(0, 1)
        self.evidence += share
        for total in (self.booked, self.unfilled, self.reported):
            total *= 1 - observed
