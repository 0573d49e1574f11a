"""What `serve` answers: the latest edition, how old it is, and why there is no newer one. No request waits on Redis."""

from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus
from threading import Thread
from time import monotonic, sleep
from typing import NamedTuple, NoReturn

import msgspec
from redis import RedisError

from coldcast.domain.errors import ColdcastError
from coldcast.report.editions import Edition, Unsettled, empty_edition, latest_edition
from coldcast.report.monitor import NO_REDIS, Monitor
from coldcast.report.page import is_dated
from coldcast.report.workbook import workbook
from coldcast.transport.http import TEXT, Response, Routes
from coldcast.transport.store import Store

PORT = 8068
_HTML = "text/html; charset=utf-8"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_CHECK_S = 1
_MAKING_S = 120  # the longest that an edition may take before the one on show counts as old


class _Shown(NamedTuple):
    edition: Edition
    as_of: datetime | None = None  # it holds all that had come by then


class LiveReport:
    def __init__(self, refresh_s: float) -> None:
        self._refresh_s = refresh_s
        self._shown = _Shown(empty_edition())
        self._monitor: Monitor | None = None
        self._failure = "No worker has started yet."  # of the last refresh
        self._missed = False  # the service has been in trouble since the last refresh

    def routes(self) -> Routes:
        return {"/": self._page, "/plan.xlsx": self._workbook, "/status": self._status}

    def follow(self, store: Store, tell: Callable[[str], None]) -> NoReturn:
        """`tell` is given each new trouble."""
        self._monitor = monitor = Monitor(store.servers, store.shards)
        monitor.check()
        Thread(target=self._watch, args=(monitor, tell), daemon=True).start()
        due, told = monotonic(), ""
        while True:
            if monotonic() >= due or (self._missed and not monitor.health.trouble):
                settled = self._refresh(store, monitor) and is_dated(self._shown.edition.plan)
                due = monotonic() + (self._refresh_s if settled else min(self._refresh_s, 2 * _CHECK_S))
            if self._failure != told and (told := self._failure):
                tell(told)
            sleep(min(self._refresh_s, _CHECK_S / 4))

    def _watch(self, monitor: Monitor, tell: Callable[[str], None]) -> None:
        told = ""
        while True:
            monitor.check()
            self._missed |= bool(monitor.health.trouble)
            if monitor.health.trouble != told and (told := monitor.health.trouble):
                tell(told)
            sleep(_CHECK_S)

    def _refresh(self, store: Store, monitor: Monitor) -> bool:
        health = monitor.health  # from before the checkpoints are read, so that they hold at least that much
        try:
            edition = latest_edition(store, self._shown.edition)
        except Unsettled:
            return False
        except (ColdcastError, RedisError) as error:
            self._failure, self._missed = NO_REDIS if isinstance(error, RedisError) else str(error), False
            return False
        self._shown = _Shown(edition, health.saved_through or self._shown.as_of)
        self._failure, self._missed = "", bool(health.trouble)
        return True

    def _trouble(self, shown: _Shown) -> str:
        if trouble := (self._monitor and self._monitor.health.trouble) or self._failure:
            return trouble
        overdue = (_age_s(shown) or 0) > self._refresh_s + _MAKING_S
        return "Newer ones are being made." if is_dated(shown.edition.plan) and (self._missed or overdue) else ""

    def _page(self) -> Response:
        edition = self._shown.edition
        return HTTPStatus.OK if is_dated(edition.plan) else HTTPStatus.SERVICE_UNAVAILABLE, _HTML, edition.page

    def _workbook(self) -> Response:
        """Made for each request, since its notice must be true at that moment."""
        shown = self._shown
        plan, trouble = shown.edition.plan, self._trouble(shown)
        if not is_dated(plan):
            return HTTPStatus.SERVICE_UNAVAILABLE, TEXT, f"There is no plan yet. {trouble}\n".encode()
        when = shown.as_of and f"{shown.as_of.astimezone(plan.site.zone):%Y-%m-%d %H:%M} ({plan.site.time_zone})"
        age = f"Figures as of {when}." if when else "Figures of unknown age."
        return HTTPStatus.OK, _XLSX, workbook(plan, notice=f"NOT CURRENT. {age} {trouble}" if trouble else age)

    def _status(self) -> Response:
        shown = self._shown
        word = {"edition": shown.edition.made, "as_of": shown.as_of, "age_s": _age_s(shown)}
        return HTTPStatus.OK, "application/json", msgspec.json.encode(word | {"trouble": self._trouble(shown)})


def _age_s(shown: _Shown) -> float | None:
    return round((datetime.now(UTC) - shown.as_of).total_seconds(), 1) if shown.as_of else None
