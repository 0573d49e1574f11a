"""What orders and receipts say has happened since the last reading, and how far each feed is to be believed."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import Columns, clip, column

_SIGN = np.array([[1], [-1]], np.float32)


@dataclass(kw_only=True)
class Ledger(Columns):
    """Arrays of two rows are for goods in and goods out. Each hour's net flow counts as one or the other."""

    booked: Array = column()  # the change since the last reading
    unfilled: Array = column()  # ordered beyond an empty shelf: either it was never sent, or a receipt is missing
    reported: Array = column(2)
    trust: Array = column(2, fill=1)
    evidence: Array = column(2)

    def believed(self, flow: Array) -> Array:
        return np.asarray(flow * self.trust[1] + np.maximum(flow, 0) * (self.trust[0] - self.trust[1]))

    def book(self, flow: Array) -> None:
        self.booked += self.believed(flow)
        self.reported += np.maximum(_SIGN * flow, 0)

    def stop_at_zero(self, available: Array) -> None:
        short = np.maximum(-available - self.booked, 0)
        self.booked += short
        self.unfilled += short

    def settle(self, *, move: Array, seen: Array) -> None:
        """Where `seen` is 1, a reading shows that stock made a `move` beyond what was booked.

        Trust steps toward the median of the values that would have been right, so it stays full when a feed is exact
        in most hours, whatever unreported jumps come between.
        """
        volume = self.reported[0] + self.reported[1] + 1e-12
        say = seen * self.reported / (volume + np.abs(move))
        limit = 0.02 + 0.5 / (3 + self.evidence)
        self.trust = clip(self.trust + say * clip(_SIGN * (move / volume), -limit, limit), 0, 1)
        self.evidence += say
        for total in (self.booked, self.unfilled, self.reported):
            total *= 1 - seen
