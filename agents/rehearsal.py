"""Tries files on a private copy of the shards, so that `publish` sends only what is new, or else nothing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

import polars as pl
from msgspec.structs import replace

from coldcast.agents.routing import Routed, Router, shares
from coldcast.agents.settings import WorkerSettings
from coldcast.agents.shard import Shard
from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import REJECTED, Events
from coldcast.domain.inputs import TIMED, Kind
from coldcast.domain.settings import Site, Streaming
from coldcast.engine.comparison import Verdict
from coldcast.planning.settings import Buying
from coldcast.reading.options import Overlap, Reading
from coldcast.reading.report import printable
from coldcast.transport import kafka, log
from coldcast.transport.checkpoints import Checkpoint, Header
from coldcast.transport.made_ids import IS_MADE
from coldcast.transport.progress import SourceProgress
from coldcast.transport.spellings import Spellings
from coldcast.transport.store import Store
from coldcast.transport.topics import Own

_MESSAGES_AT_ONCE = 5_000
_REPLACE = "give --replace to make the file the truth for its warehouses and span"
_REFUSALS = {
    Verdict.CLOSED: f"differ from what is held of closed weeks or hours; {_REPLACE}, or --overlap once to keep that",
    Verdict.OUTRANKED: f"differ from what is held and would not outrank it; {_REPLACE}, or --overlap once to keep that",
    Verdict.UNCLEAR: f"lie among other lines that are held, and no ids say whether they correct those; {_REPLACE}, "
    "--overlap add if all are further lines, or --overlap once to add those that are not held",
}


@dataclass
class Rehearsed:
    events: Events  # to send
    left_out: Counter[Verdict] = field(default_factory=Counter)
    rejected: int = 0  # of those to send


def rehearse(events: Events, store: Store, site: Site, *, overlap: Overlap | None, replacing: bool) -> Rehearsed:
    """Lines have their ids. A replacement sends everything, and is held only to the limits."""
    parts = {kind: dict(shares(events[kind].with_row_index("at"), len(store.shards))) for kind in TIMED}
    judged: dict[Kind, list[pl.DataFrame]] = {kind: [] for kind in TIMED}
    rejections = [REJECTED.to_frame()]
    for number, shard in _shards(store, site) if any(parts.values()) else ():
        shard.engine.apply(Kind.PRODUCTS, events[Kind.PRODUCTS])  # their case sizes convert the rest
        for kind in (kind for kind in TIMED if number in parts[kind]):
            verdicts, rejected = shard.engine.compare(kind, parts[kind][number], IS_MADE)
            judged[kind].append(verdicts.select("at", "verdict").filter(pl.col("verdict") != Verdict.NEW.value))
            rejections.append(rejected)
    rejected = pl.concat(rejections)
    if (surplus := rejected.filter(pl.col("reason").str.contains("at the limit of"))).height:
        source, row, reason, _ = surplus.row(0)
        raise ColdcastError(printable(f"{surplus.height:,} rows would be rejected, as {source}, row {row}: {reason}."))
    result = Rehearsed(dict(events), rejected=rejected.height)
    for kind in (kind for kind in TIMED if judged[kind] and not replacing):
        verdicts = pl.concat(judged[kind]).sort("at")
        _refuse(kind, events[kind], verdicts, overlap)
        unsent = [Verdict.CLOSED, Verdict.OUTRANKED, *[Verdict.HELD] * (overlap is not Overlap.ADD)]
        out = verdicts.filter(pl.col("verdict").is_in([each.value for each in unsent]))
        result.left_out.update({Verdict(name): count for name, count in out["verdict"].value_counts().iter_rows()})
        result.events[kind] = events[kind].remove(pl.int_range(pl.len(), dtype=pl.UInt32).is_in(out["at"].implode()))
    return result


def _refuse(kind: Kind, events: pl.DataFrame, verdicts: pl.DataFrame, overlap: Overlap | None) -> None:
    for verdict, advice in _REFUSALS.items():
        decided = overlap is Overlap.ONCE or (overlap is Overlap.ADD and verdict is Verdict.UNCLEAR)
        if not decided and len(places := verdicts.filter(verdict=verdict.value)["at"]):
            source, row = events.select("source", "row").row(places[0])
            raise ColdcastError(
                printable(f"Nothing was published: {len(places):,} {kind}, from {source}, row {row} on, {advice}.")
            )


def _shards(store: Store, site: Site) -> Iterator[tuple[int, Shard]]:
    """Each as it will be once it has had all that Kafka now holds, whether or not a worker runs."""
    unrouted, topic = _unrouted(store, site), store.topics.own[Own.SHARDS]
    partitions = [(topic.name, number) for number in store.shards]
    with kafka.admin(store.servers) as admin:
        starts = kafka.offsets(admin, partitions, latest=False)
        for number, partition in enumerate(partitions):
            end = kafka.offsets(admin, [partition], latest=True)[partition]
            checkpoint, _ = store.latest(store.checkpoints(number), log_start=starts[partition], log_end=end)
            shard = Shard(checkpoint or Checkpoint(Header(site=site, buying=Buying(), log=topic.id), {}))
            offset = shard.header.offset
            unsaved = kafka.read_from(store.servers, partition, offset) if offset < end else ()
            for records in ((log.decode(each.value) for each in unsaved), unrouted.records[number]):
                list(shard.apply(map(_closing_no_hour, records)))
            yield number, shard


def _closing_no_hour(record: log.LogRecord) -> log.LogRecord:
    """Filling hours takes long, and the readings can be compared while they wait."""
    return (
        log.Advance(watermark=replace(record.watermark, balances=None)) if isinstance(record, log.Advance) else record
    )


def _unrouted(store: Store, site: Site) -> Routed:
    settings = WorkerSettings(store.servers, site, Streaming(), Reading(), Buying())
    router = Router(settings, shards=len(store.shards), respell=Spellings(store.servers).changes)
    routed, known, sources = Routed(), store.progress.read(), store.topics.sources()
    with kafka.admin(store.servers) as admin:
        ends = kafka.offsets(admin, sources, latest=True)
    for partition, source in sources.items():
        progress = replace(known.get(source.id, SourceProgress(kind=source.kind, offset=0)), source=source.id)
        if source.kind in (*TIMED, Kind.PRODUCTS) and progress.offset < ends[partition]:
            messages = kafka.read_from(store.servers, partition, progress.offset)
            while batch := list(islice(messages, _MESSAGES_AT_ONCE)):
                router.route(source, [batch], progress, datetime.now(UTC), routed)
    router.finish(routed)
    return routed
