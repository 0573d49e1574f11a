"""The records of a shard's log. Whatever changes a shard is one of these, so reading the log again repeats it."""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec
import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import SCHEMAS
from coldcast.domain.formats import migrate
from coldcast.domain.inputs import INPUTS, Kind
from coldcast.domain.outputs import KEY
from coldcast.domain.replacement import Scope
from coldcast.domain.watermark import Watermark
from coldcast.state.codec import compress, decompress
from coldcast.state.schema import conform

# Each takes a kind's frame of events to the next schema. An optional field that is added needs none.
_MIGRATIONS: tuple[Callable[[Kind, pl.DataFrame], pl.DataFrame], ...] = ()
SCHEMA = len(_MIGRATIONS) + 1
# Columns beside an event's own: the place of its stretch in the batch, and what it must wait for, if anything.
STRETCH, AWAITS = "stretch", "awaits"
WATERMARK = "watermark"  # what a line from years ago awaits; the others await the replacement of that name
_BATCH_BYTES = 4 * 2**20  # half of what the shard log takes
_MANY_EVENTS, _REPEATS = 1_000, 10  # of a batch, and of each name in it, from which on numbering the names pays
_HEIRS_AT_ONCE = 50  # series, of 10 kB for each predecessor


class _Record(msgspec.Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA


class Stretch(msgspec.Struct, frozen=True, array_like=True):
    """Messages of one input partition."""

    source: str  # the topic and partition, as people name them
    source_id: str  # differs whenever the partition's offsets have started over
    end: int  # the offset after them


class EventBatch(_Record, frozen=True, tag="Events"):
    """This shard's share of the events in some stretches. `row` is each event's offset."""

    kind: Kind
    stretches: list[Stretch]
    events: bytes

    @classmethod
    def of(cls, kind: Kind, stretches: list[Stretch], events: pl.DataFrame) -> "EventBatch":
        """A trickle makes batches of a few rows, in which the name of an empty column would weigh more than a row."""
        needed = INPUTS[kind].required
        filled = pl.DataFrame([each for each in events if each.name in needed or each.null_count() < len(each)])
        if filled.height >= _MANY_EVENTS:
            filled = pl.DataFrame([_numbered(each) if each.name in KEY else each for each in filled])
        return cls(kind=kind, stretches=stretches, events=compress(filled.write_ipc_stream(None).getvalue()))

    @classmethod
    def split(cls, kind: Kind, stretches: list[Stretch], events: pl.DataFrame) -> list["EventBatch"]:
        """As few as any broker takes. The events are in the order of their messages, and no message is split."""
        whole = cls.of(kind, stretches, events)
        if len(whole.events) <= _BATCH_BYTES:
            return [whole]
        starts = events.select(pl.struct(STRETCH, "row").is_first_distinct().arg_true()).to_series()
        if len(starts) == 1:
            return [whole]
        cut = starts[len(starts) // 2]
        place, row = events[STRETCH][cut], events["row"][cut]
        before = [*stretches[:place], msgspec.structs.replace(stretches[place], end=row)]
        return cls.split(kind, before, events[:cut]) + cls.split(kind, stretches, events[cut:])

    def frame(self, applied: dict[str, int]) -> pl.DataFrame:
        """The events after the `applied` offsets, as this coldcast declares them, and any column AWAITS."""
        schema, name = SCHEMAS[self.kind], f"batch of {self.kind}"
        steps = [partial(step, self.kind) for step in _MIGRATIONS]
        events = migrate(name, pl.read_ipc_stream(decompress(self.events)), self.schema, steps)
        places = events.drop_in_place(STRETCH)
        if coded := [each for each in events if each.name in KEY and each.dtype == pl.Enum]:
            events = events.with_columns(each.cast(pl.String) for each in coded)
        sources = pl.Series("source", [each.source for each in self.stretches], schema["source"])
        events = events.hstack([sources.gather(places)])
        seen = pl.Series([applied.get(each.source_id, 0) for each in self.stretches]).gather(places)
        if not (unseen := events["row"] >= seen).all():
            events = events.filter(unseen)
        awaits = [events.drop_in_place(AWAITS)] if AWAITS in events else []
        return conform(name, events, schema.to_frame(), schema.keys() - INPUTS[self.kind].required).hstack(awaits)


def _numbered(names: pl.Series) -> pl.Series:
    """Names that repeat are written once. That saves a third of the bytes to compress."""
    if names.dtype == pl.String and len(distinct := names.unique().drop_nulls()) * _REPEATS <= len(names):
        return names.cast(pl.Enum(distinct))
    return names


class _SingleStretch(_Record, frozen=True, tag="Envelope"):
    """A batch as 0.1.0 wrote it."""

    kind: Kind
    source: str
    source_id: str
    end: int
    events: bytes

    def migrated(self) -> EventBatch:
        events = pl.read_ipc_stream(self.events).with_columns(pl.lit(0, pl.UInt16).alias(STRETCH))
        batch = EventBatch.of(self.kind, [Stretch(self.source, self.source_id, self.end)], events)
        return msgspec.structs.replace(batch, schema=self.schema)


class Replacement(msgspec.Struct, frozen=True):
    """Ends the events that await `name`. Each partition of their topic carries one, and the last to come acts."""

    name: str
    partitions: int
    scope: Scope


class Replace(_Record, frozen=True, tag="Replace"):
    kind: Kind
    stretch: Stretch
    replacement: Replacement


class Advance(_Record, frozen=True, tag="Advance"):
    watermark: Watermark = msgspec.field(name="clock")


class SetModel(_Record, frozen=True, tag="Swap"):
    model: str


class Republish(_Record, frozen=True, tag="Repeat"):
    """Publish again what a worker may have overwritten with older versions after it lost the shard."""

    from_week: int | None = None


class Share(_Record, frozen=True, tag="Share"):
    """What this shard's items must know of others, such as the history of those that they replace."""

    rows: bytes

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Iterator["Share"]:
        """In records that any broker takes. No series is split."""
        piece = (pl.struct(KEY).rank("dense") // _HEIRS_AT_ONCE).alias("piece")
        for each in rows.with_columns(piece).partition_by("piece", include_key=False):
            yield cls(rows=compress(each.write_ipc_stream(None).getvalue()))

    def frame(self) -> pl.DataFrame:
        return pl.read_ipc_stream(decompress(self.rows))


LogRecord = EventBatch | Replace | Share | Advance | SetModel | Republish
encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(LogRecord | _SingleStretch).decode


def decode(data: bytes | None) -> LogRecord:
    try:
        record: LogRecord | _SingleStretch = _decode(data or b"")
        if record.schema <= SCHEMA:
            return record.migrated() if isinstance(record, _SingleStretch) else record
    except (msgspec.MsgspecError, TypeError):
        pass
    raise ColdcastError("The shard log holds a record that this coldcast cannot read; upgrade every worker.")
