"""`publish`, from checked events to Kafka: how far they reach, what they replace, and which of them are new."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from statistics import median
from zoneinfo import ZoneInfo

import polars as pl
from msgspec.structs import replace

from coldcast.agents.rehearsal import rehearse
from coldcast.agents.watermarks import skew_of
from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Events
from coldcast.domain.inputs import INPUTS, TIMED, Kind
from coldcast.domain.replacement import LATEST, Scope
from coldcast.domain.settings import Servers, Site
from coldcast.domain.time import DAY, HOUR, SECOND, day_of, local_day, monday_of, start_of, week_of
from coldcast.domain.warehouses import respelled
from coldcast.domain.watermark import Watermark
from coldcast.engine.comparison import Verdict
from coldcast.engine.inventory.stock import TRADING_HOURS
from coldcast.reading.files import Inputs
from coldcast.reading.options import Overlap
from coldcast.reading.report import printable
from coldcast.transport import publish as sending
from coldcast.transport.made_ids import with_ids
from coldcast.transport.spellings import Spellings
from coldcast.transport.store import Store
from coldcast.transport.topics import agree, ensure_topics

_DAYS_THAT_SHOW_HOURS = 3  # fewer do not say when a day's orders usually begin and end
_LEFT_OUT = {
    Verdict.HELD: "that are held already",
    Verdict.OUTRANKED: "that differ from what is held",
    Verdict.CLOSED: "that are too old",
}
_instant = pl.col("time").dt.epoch("us")


@dataclass(frozen=True)
class Replacing:
    """Instants that widen the files' own spans."""

    start: int | None = None
    end: int | None = None


def publish(
    given: Inputs,
    site: Site,
    servers: Servers,
    *,
    now: int,
    overlap: Overlap | None,
    replacing: Replacing | None,
    progress: Callable[[str, int], Callable[[], None]],
) -> list[str]:
    """Returns what to tell the user."""
    topics = ensure_topics(servers)
    agree(servers, topics, site.time_zone)
    counts = pl.concat(each["warehouse"].cast(pl.String) for each in given.events.values()).drop_nulls().value_counts()
    spellings, names = Spellings(servers), dict(counts.iter_rows())
    changes = spellings.changes(names, record=False)
    events = {kind: respelled(frame, changes) for kind, frame in given.events.items()}
    events = with_ids(events, by_file=overlap is Overlap.ADD)
    end = reach(events, site.zone, weekly=given.weekly, now=now)
    scopes = dict(_scopes(events, end, site.zone, replacing)) if replacing else {}
    if replacing and not scopes:
        raise ColdcastError("--replace takes its warehouses from rows of orders, stock or plans, and there are none.")
    new = rehearse(events, Store(servers), site, overlap=overlap, replacing=bool(replacing))
    spellings.changes(names)
    step = progress("Publishing", sum(ceil(each.height / sending.SLICE_ROWS) for each in new.events.values()))
    sending.publish(new.events, given.rejected, end, scopes, site=site, servers=servers, topics=topics, on_slice=step)

    said = [f"The warehouse {name!r} is known as {other!r}." for name, other in list(changes.items())[:5]]
    skews = {kind: skew_of(events[kind], now) for kind in TIMED if not (given.weekly and kind is Kind.ORDERS)}
    said += [f"Some {skew.told(kind)}" for kind, skew in skews.items() if skew]
    said += [_told(kind, scope, site.zone) for kind, scope in scopes.items()]
    said += [f"Left out {count:,} events {_LEFT_OUT[verdict]}." for verdict, count in new.left_out.items()]
    said += [f"{new.rejected:,} events will be rejected; see `coldcast tail rejected`."] * bool(new.rejected)
    count = sum(each.height for each in new.events.values())
    return [*map(printable, said), f"Published {count:,} events, in time zone {site.time_zone}."]


def reach(events: Events, zone: ZoneInfo, *, weekly: bool, now: int) -> Watermark:
    """Rows from the future move no clock. Today's lines with only a date are not all in while trading goes on."""
    past = {kind: events[kind].filter(_instant <= now) for kind in (Kind.ORDERS, Kind.BALANCES)}
    end = Watermark.at_end(past | ({Kind.ORDERS: events[Kind.ORDERS]} if weekly else {}), zone, weekly=weekly)
    today = start_of(day_of(now, zone), zone)
    dated = weekly or not past[Kind.ORDERS].filter(_instant >= today)["timed"].any()
    if dated and end.orders and now < min(end.orders, today + TRADING_HOURS.stop * HOUR):
        end = replace(end, orders=now)
    return end.up_to_today(now, zone)


def _scopes(events: Events, end: Watermark, zone: ZoneInfo, wider: Replacing) -> Iterator[tuple[Kind, Scope]]:
    """Products, suppliers and warehouses have no span, and their rows replace by key anyway."""
    for kind, rows in events.items():
        if rows.is_empty() or INPUTS[kind].compacted:
            continue
        warehouses = tuple(rows["warehouse"].cast(pl.String).unique().sort())
        if kind is Kind.PURCHASES:
            # A warehouse that has nothing on its way shows only in the other files.
            named = {name for each in (kind, *TIMED) for name in events[each]["warehouse"].unique().drop_nulls()}
            yield kind, Scope(tuple(sorted(named)) or None)
            continue
        start, stop = _span(kind, rows, end, zone)
        start, stop = min(start, wider.start or start), max(stop, wider.end or stop)
        yield kind, Scope(warehouses, min(max(start, 0), LATEST - 1), min(stop, LATEST))


def _span(kind: Kind, rows: pl.DataFrame, end: Watermark, zone: ZoneInfo) -> tuple[int, int]:
    """From the first row to the last. Orders take in the whole of those days, unless the file cuts through one."""
    if kind not in TIMED:
        first, last = rows.select(first=pl.col("start").min(), last=pl.col("start").max()).cast(pl.Int32).row(0)
        return start_of(first, zone), start_of(min(last + 1, LATEST // DAY), zone)
    start, latest = rows.select(first=_instant.min(), last=_instant.max()).row(0)
    first, last = day_of(start, zone), day_of(latest, zone)
    if kind is Kind.ORDERS and end.weekly_until:
        return start_of(monday_of(week_of(first)), zone), start_of(monday_of(week_of(last) + 1), zone)
    whole_last = "timed" in rows and not rows.filter(_instant == latest)["timed"].all()
    if kind is Kind.ORDERS and last - first + 1 >= _DAYS_THAT_SHOW_HOURS:
        openings = rows.group_by(day=local_day(zone)).agg(_instant.min()).sort("day")
        into_day = [instant - start_of(day, zone) for day, instant in openings.head(29).iter_rows()]
        if into_day[0] <= median(into_day[1:]) + HOUR:
            start = start_of(first, zone)
        whole_last |= end.today(zone) > last
    return start, start_of(last + 1, zone) if whole_last else latest + 1


def _told(kind: Kind, scope: Scope, zone: ZoneInfo) -> str:
    names = [name or "all warehouses together" for name in scope.warehouses or ["every warehouse"]]
    where = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
    start, last = (
        f"{datetime.fromtimestamp(each // SECOND, zone):%Y-%m-%d %H:%M}" for each in (scope.start, scope.end - 1)
    )
    return f"Replaced the {kind} of {where}" + ("." if kind is Kind.PURCHASES else f", from {start} to {last}.")
