"""One shard, free of I/O: records of its log go in, and rows of the output tables come out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import polars as pl

from coldcast.domain import strays
from coldcast.domain.events import Kind
from coldcast.domain.time import DAY, SECOND
from coldcast.engine.demand.lines import reject
from coldcast.engine.engine import Engine
from coldcast.imputation.strides import Stride
from coldcast.transport.checkpoints import Checkpoint
from coldcast.transport.log import (
    AWAITS,
    WATERMARK,
    Advance,
    EventBatch,
    LogRecord,
    Replace,
    Republish,
    SetModel,
    Share,
)
from coldcast.transport.topics import Own

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

Output = tuple[Own, pl.DataFrame] | Stride
Usable = Callable[[str], "Forecaster | None"]
_ABANDONED = 7 * DAY  # a replacement that has not ended by then never will


class Shard:
    def __init__(self, checkpoint: Checkpoint, *, pauses: bool = False) -> None:
        """If it `pauses`, its outputs include the strides of hours that are worth running with other shards'."""
        self.header, self.pauses = checkpoint.header, pauses
        self.engine = Engine(self.header.site, checkpoint.saved, max_series=self.header.max_series)
        self.errors = self.engine.view().errors()

    @property
    def awaits_watermark(self) -> bool:
        """It holds lines from years before the first order, which the next watermark will accept or reject."""
        return bool(self.engine.watermark.first_order) and (Kind.ORDERS, WATERMARK) in self.engine.pending.names()

    def step(self, records: Iterable[LogRecord], end: int, usable: Usable) -> Iterator[Output]:
        """Apply the log up to offset `end`, which gives the version of every row."""
        from coldcast.models.forecaster import Forecaster  # `publish` applies records too, and needs no torch

        self.header.offset, was_complete = end, self.engine.complete_weeks
        yield from self.apply(records)
        self.header.watermark = self.engine.watermark
        # A log names only models that were usable, but one can have been damaged since.
        model = usable(self.header.model) or Forecaster.starter()
        yield from self._withdrawn()
        yield Own.FORECASTS, self.engine.take_forecasts(model)
        yield from ((Own.SHARDS, rows) for rows in self.engine.take_shared(model, self.header.buying))
        yield Own.WEEKS, self.engine.take_weeks()
        yield Own.BALANCES, self.engine.take_balances()
        outlook, transfers, _ = self.engine.take_plan(model, self.header.buying)
        yield Own.OUTLOOK, outlook
        if self.header.buying.transfer_days is not None:  # a SKU with none withdraws those that it had
            yield Own.TRANSFERS, outlook.select("sku").unique().join(transfers, on="sku", how="left")
        yield Own.DAYS, self.engine.take_days(model)
        self.engine.expire()
        yield from self._withdrawn()
        if self.engine.complete_weeks != was_complete:
            self.errors = self.engine.view().errors()

    def apply(self, records: Iterable[LogRecord]) -> Iterator[Output]:
        """Yields the rejected rows, and the balances that become final on the way."""
        for _, run in groupby(records, type):
            batches: dict[Kind, list[pl.DataFrame]] = defaultdict(list)
            for record in run:
                match record:
                    case EventBatch():
                        batches[record.kind].append(self._ready(record.kind, self._unseen(record)))
                    case Replace():
                        yield from self._replace(record)
                    case Share():
                        self.engine.receive(record.frame())
                    case Advance():
                        yield from self._advance(record)
                    case SetModel() if record.model != self.header.model:
                        self.header.model = record.model
                        self.engine.republish()
                    case Republish():
                        self.engine.republish(from_week=record.from_week)
            # Between two moves of the watermark the order of events is of no account, so they go in at once.
            for kind in sorted(batches, key=list(Kind).index):
                yield Own.REJECTED, self.engine.apply(kind, pl.concat(batches[kind], rechunk=True))

    def _withdrawn(self) -> Iterator[Output]:
        """Rows that hold only their keys stand for tombstones."""
        return ((Own(table), keys) for table, keys in self.engine.take_withdrawn() if keys.height)

    def _unseen(self, batch: EventBatch) -> pl.DataFrame:
        """After a crash or a rebalance the repartitioner routes some stretches again."""
        applied = self.header.applied
        events = batch.frame(applied)
        for stretch in batch.stretches:
            applied[stretch.source_id] = max(applied.get(stretch.source_id, 0), stretch.end)
        return events

    def _ready(self, kind: Kind, events: pl.DataFrame) -> pl.DataFrame:
        """Sets aside those that must wait."""
        if AWAITS not in events:
            return events
        awaits = pl.col(AWAITS)
        waits = awaits.is_not_null()
        if kind is Kind.ORDERS and (first_order := self.engine.watermark.first_order):
            waits &= (awaits != WATERMARK) | _far_before(first_order)
        for (name,), own in events.filter(waits).partition_by(AWAITS, as_dict=True, include_key=False).items():
            self.engine.pending.put(kind, name, own)
        return events.filter(~waits).drop(AWAITS)

    def _replace(self, record: Replace) -> Iterator[Output]:
        """Once every partition has brought the marker, all that was sent before it is here."""
        replacement, stretch, header = record.replacement, record.stretch, self.header
        marker = f"{stretch.source_id} marker"  # apart from its events, since a batch may end at the marker too
        if stretch.end <= header.applied.get(marker, 0):
            return
        header.applied[marker] = stretch.end
        header.markers.setdefault(replacement.name, []).append(stretch.source)
        if len(set(header.markers[replacement.name])) >= replacement.partitions:
            del header.markers[replacement.name]
            events = self.engine.pending.take(record.kind, replacement.name)
            yield Own.REJECTED, self.engine.replace(record.kind, replacement.scope, events)

    def _advance(self, record: Advance) -> Iterator[Output]:
        watermark, pending = self.engine.watermark.merge(record.watermark), self.engine.pending
        for kind, name in sorted(pending.names()):
            if name == WATERMARK and kind is Kind.ORDERS and watermark.first_order:
                events, rejected = reject(
                    kind, pending.take(kind, name), _far_before(watermark.first_order), strays.REASON
                )
                yield Own.REJECTED, pl.concat([rejected, self.engine.apply(kind, events)])
            elif (kind, name) != (Kind.ORDERS, WATERMARK) and _began(name) + _ABANDONED < (watermark.orders or 0):
                pending.take(kind, name)
                self.header.markers.pop(name, None)
        for each in self.engine.advance_by_strides(record.watermark):
            if isinstance(each, pl.DataFrame):
                yield Own.BALANCES, each
            elif each.joinable and self.pauses:
                yield each


def _far_before(first_order: int) -> pl.Expr:
    return pl.col("time").dt.epoch("us") < first_order - strays.FAR_DAYS * DAY


def _began(replacement: str) -> int:
    """Its name starts with the time in seconds."""
    seconds = replacement.partition("-")[0][:12]
    return int(seconds) * SECOND if seconds.isdecimal() else 0
