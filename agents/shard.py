"""One shard, free of I/O: records of its log go in, and rows of the output tables come out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from threading import Lock

import polars as pl

from coldcast.domain.events import Kind
from coldcast.engine.engine import Engine
from coldcast.models.forecaster import Forecaster
from coldcast.reading.limits import MAX_SERIES
from coldcast.transport.checkpoints import Checkpoint
from coldcast.transport.log import Advance, EventBatch, LogRecord, Republish, SetModel
from coldcast.transport.topics import Own

Output = tuple[Own, pl.DataFrame]
Usable = Callable[[str], Forecaster | None]
# Closing an hour is hundreds of small numpy calls, and threads that trade the interpreter at each one only lose time.
_CLOSING = Lock()


class Shard:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.header = checkpoint.header
        self.engine = Engine(self.header.site, checkpoint.saved, max_series=MAX_SERIES)
        self.errors = self.engine.view().errors()

    def step(self, records: Iterable[LogRecord], end: int, usable: Usable) -> Iterator[Output]:
        """Apply the log up to offset `end`, which is the version of every row that this gives."""
        self.header.offset, was_complete = end, self.engine.complete_weeks
        for _, run in groupby(records, type):
            waiting: dict[Kind, list[pl.DataFrame]] = defaultdict(list)
            for record in run:
                match record:
                    case EventBatch():
                        waiting[record.kind].append(self._unseen(record))
                    case Advance():
                        yield from self._advance(record)
                    case SetModel() if record.model != self.header.model:
                        self.header.model = record.model
                        self.engine.republish()
                    case Republish():
                        self.engine.republish(from_week=record.from_week)
            # Between two moves of the watermark the order of events is of no account, so they go in at once.
            for kind, events in waiting.items():
                yield Own.REJECTED, self.engine.apply(kind, pl.concat(events, rechunk=True))
        self.header.watermark = self.engine.watermark
        # A log names only models that were usable, but one can have been damaged since.
        model = usable(self.header.model) or Forecaster.starter()
        yield Own.FORECASTS, self.engine.take_forecasts(model)
        yield Own.WEEKS, self.engine.take_weeks()
        yield Own.BALANCES, self.engine.take_balances()
        outlook, transfers = self.engine.take_plan(model, self.header.buying)
        yield Own.OUTLOOK, outlook
        if self.header.buying.transfer_days is not None:  # a SKU with none withdraws those that it had
            yield Own.TRANSFERS, outlook.select("sku").unique().join(transfers, on="sku", how="left")
        yield Own.DAYS, self.engine.take_days(model)
        if self.engine.complete_weeks != was_complete:
            self.errors = self.engine.view().errors()

    def _advance(self, record: Advance) -> Iterator[Output]:
        strides = self.engine.advance(record.watermark)
        while True:
            with _CLOSING:
                if (rows := next(strides, None)) is None:
                    return
            yield Own.BALANCES, rows

    def _unseen(self, batch: EventBatch) -> pl.DataFrame:
        """After a crash or a rebalance the repartitioner routes some stretches again."""
        applied = self.header.applied.get(batch.source_id, 0)
        self.header.applied[batch.source_id] = max(applied, batch.end)
        events = batch.frame()
        return events.filter(pl.col("row") >= applied) if events["row"][0] < applied else events
