"""A shop that sells one item in a way that each test chooses, day by day from Monday 5 January 2026."""

from collections import deque
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.domain.time import DAY, HOUR
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.models.history import Distribution
from coldcast.models.metadata import Metadata
from coldcast.models.spec import WEEKLY
from coldcast.planning.settings import Buying
from tests.events import at, batch, event, instant, latest

START, FIRST_DAY = "2026-01-05", instant("2026-01-05") // DAY


def time(day, hour=0):
    return (at(START) + timedelta(days=day, hours=hour)).isoformat()


def on(day):
    return at(time(day)).date()


class Certain:
    """A model that expects the last week again, without doubt."""

    name, metadata = "certain", Metadata()

    def weeks_and_days(self, history):
        return self._surely(history.demand[:, -1:].repeat(WEEKLY.horizons, axis=1)), None

    def days(self, history, weeks, started):
        week = history.daily()[:, -7:]
        return self._surely(np.tile(np.where(np.isnan(week), np.nan_to_num(week).max(axis=1)[:, None], week), 4))

    def _surely(self, mean):
        knots = mean[..., None].repeat(len(WEEKLY.all_levels), axis=2)
        return replace(Distribution.nothing(*mean.shape), mean=mean, knots=knots)


class Shop:
    def __init__(self):
        self.engine, self.taken, self.saved = Engine(Site()), [], {}

    def add(self, kind, *events):
        assert self.engine.apply(kind, batch(kind, *events)).is_empty()

    def sell(self, days, by_hour=None, **fields):
        sales = (by_hour or {12: 10}).items()
        self.add(Kind.ORDERS, *(event(time(day, hour), quantity, **fields) for day in days for hour, quantity in sales))

    def read(self, days, quantity, hours=range(24), **fields):
        self.add(Kind.BALANCES, *(event(time(day, hour), quantity, **fields) for day in days for hour in hours))

    def buy(self, *purchases):
        self.add(Kind.PURCHASES, *purchases, {"warehouse": None, "sku": None})

    def close(self, day, *, orders=True, balances=True, hour=0, **more):
        """To the start of that day."""
        now = instant(time(day)) + hour * HOUR
        watermark = Watermark(
            first_order=instant(START), orders=now * orders or None, balances=now * balances or None, **more
        )
        deque(self.engine.advance(watermark), 0)
        return self

    def weeks(self):
        self.taken.append(self.engine.take_weeks())
        return latest("weeks", self.taken)

    def lost(self, **wanted):
        return self.weeks().filter(**wanted).select(pl.col("demand") - pl.col("sold")).to_series().round(2).to_list()

    def restart(self):
        self.weeks()
        self.saved = {name: part or self.saved[name] for name, part in self.engine.snapshot().items()}
        self.engine = Engine(Site(), self.saved)


def steady(on_hand, *, day=28, hour=0, purchases=(), **terms):
    """Sells 4 every morning and 6 every evening. Purchases are given, unless they are None."""
    shop = Shop()
    shop.sell(range(day), {9: 4, 18: 6})
    shop.read([day], on_hand, [hour])
    shop.add(
        Kind.PRODUCTS, {"warehouse": None, "lead_time_days": 2.0, "shelf_life_days": 4.0, "case_size": 6.0} | terms
    )
    if purchases is not None:
        shop.buy(*purchases)
    return shop.close(day, hour=hour)


def due(day, quantity, **fields):
    return {"due": on(day), "quantity": float(quantity), **fields}


def row(shop, **buying):
    return shop.engine.take_plan(Certain(), Buying(**buying)).outlook.row(0, named=True)


def shown(shop):
    return shop.engine.view().plan(Certain(), np.arange(1), Buying()).outlook.row(0, named=True)


def counted(day, hour, *rows, now=(28, 0), **terms):
    """The steady shop, whose stock was last read some time before the plan."""
    shop = Shop()
    shop.sell(range(28), {9: 4, 18: 6})
    shop.sell([28], {hour: sold for hour, sold in {0: 0, 9: 4, 18: 6}.items() if hour <= now[1]})
    for each in rows:
        shop.read([day], hours=[hour], **each)
    shop.add(Kind.PRODUCTS, {"warehouse": None, "lead_time_days": 2.0, "case_size": 1.0} | terms)
    shop.buy()
    return shop.close(day, hour=hour).close(now[0], hour=now[1], balances=False)


def weekly(shop, sku="A", model=None):
    shop.engine.share(model or Certain())
    shop.engine.republish()
    return shop.engine.take_forecasts(model or Certain()).filter(sku=sku)
