"""Small exports for the page's tests, from Monday 5 January 2026, and the commands run on them."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from coldcast.cli.main import build
from tests.report.names import HOSTILE

HALL_A, HALL_B = (f"Northern distribution centre, hall {letter}" for letter in "AB")
LONG_CODE = "0123456789" * 8
FILLERS = [f"filler-{number:02}" for number in range(62)]  # more than the search lists at first
TERMS = {"unit": "kg", "lead_time_days": 2, "shelf_life_days": 6, "case_size": 6, "unit_cost": 4, "unit_price": 10}


def day(number):
    return date(2026, 1, 5) + timedelta(number)


def sales(sku, quantities, warehouse=HALL_A):
    """One a day, from the first day."""
    rows = ({"time": f"{day(number)}T12:00", "quantity": float(each)} for number, each in enumerate(quantities) if each)
    return [row | {"warehouse": warehouse, "sku": sku} for row in rows]


def readings(sku, quantity, last_day, warehouse=HALL_A):
    """Through the evening of that day until midnight, with 20:00 missing."""
    times = [*(f"{day(last_day)}T{hour}:00" for hour in (18, 19, 21, 22, 23)), f"{day(last_day + 1)}T00:00"]
    return [{"time": time, "warehouse": warehouse, "sku": sku, "quantity": quantity} for time in times]


def run(command, folder, *options, **inputs):
    """In this process. Gives the folder of results."""
    words = [command, folder / "orders.csv", "--trials", 0, "--out", folder / "out", *options]
    for kind, rows in inputs.items():
        pl.DataFrame(rows, infer_schema_length=None).write_csv(folder / f"{kind}.csv")
        words += [] if kind == "orders" else [f"--{kind}", folder / f"{kind}.csv"]
    assert not build()(list(map(str, words)), standalone_mode=False)
    return folder / "out"


def morning():
    """Eleven weeks. Durian will run out, hall A's mango will spoil and hall B can sell it, and milk is plentiful."""
    lumps = np.random.default_rng(0).choice([0, 1, 60], 77, p=[0.5, 0.42, 0.08])
    others = [*FILLERS, LONG_CODE, *HOSTILE]
    held = {"durian": 5, "mango": 150, "milk": 900, "saffron": 3} | dict.fromkeys(others, 16)
    sold = {sku: [7 if sku in others else 10] * 77 for sku in held} | {"saffron": lumps}
    orders = [row for sku, quantities in sold.items() for row in sales(sku, quantities)]
    balances = [row for sku, quantity in held.items() for row in readings(sku, quantity, 76)]
    fruit, dry = TERMS | {"supplier": "Orchard", "category": "fruit"}, TERMS | {"supplier": "Depot", "category": "dry"}
    return {
        "orders": orders + sales("mango", [40] * 77, HALL_B),
        "balances": balances + readings("mango", 70, 76, HALL_B),
        "purchases": [{"warehouse": HALL_A, "sku": "durian", "quantity": 6, "due": day(78)}],
        "suppliers": [{"supplier": "Orchard", "min_order_value": 5000}],
        "products": [
            fruit | {"sku": "durian", "name": "金枕榴莲"},
            fruit | {"sku": "mango", "name": "Mango"},
            dry | {"sku": "milk", "name": "Milk", "unit": "bottle", "shelf_life_days": 200},
            *(dry | {"sku": sku, "name": sku} for sku in ("saffron", *others)),
        ],
    }


def thin():
    """Two weeks, in which mango doubled. Only kiwi and fig have terms, fig was last read five days ago, and pear is
    nearly out."""
    skus = {"mango": [10] * 7 + [20] * 7, "kiwi": [10] * 14, "pear": [10] * 14, "plum": [10] * 14, "fig": [1] * 14}
    held = {"mango": 99, "kiwi": 40, "pear": 4, "plum": 99}
    balances = [row for sku, quantity in held.items() for row in readings(sku, quantity, 13)]
    return {
        "orders": [row for sku, quantities in skus.items() for row in sales(sku, quantities)],
        "balances": balances + readings("fig", 500, 8),
        "purchases": [{"warehouse": HALL_A, "sku": "kiwi", "quantity": 6, "due": day(19)}],
        "products": [TERMS | {"sku": sku} for sku in ("kiwi", "fig")],
    }


def one_feed_stopped():
    """Hall B's orders end 13 days before hall A's."""
    return {
        "orders": sales("kiwi", [10] * 70) + sales("kiwi", [10] * 57, HALL_B),
        "balances": readings("kiwi", 25, 69) + readings("kiwi", 25, 69, HALL_B),
        "purchases": [{"warehouse": HALL_A, "sku": "kiwi", "quantity": 6, "due": day(75)}],
        "products": [TERMS | {"sku": "kiwi"}],
    }


def forty_weeks():
    """Weekly totals that grow calmer, so that the last 26 weeks score better than the last 30."""
    totals = np.zeros((2, 7 * 40))
    totals[:, ::7] = np.random.default_rng(0).lognormal(4, np.linspace(1, 0.1, 40), (2, 40)).round()
    rows = sales("kiwi", totals[0]) + sales("pear", totals[1])
    return {"orders": [row | {"time": row["time"][:10]} for row in rows]}


def five_weeks():
    orders = sales("kiwi", np.random.default_rng(0).poisson(10, 35))
    return {"orders": orders, "products": [TERMS | {"sku": "kiwi", "shelf_life_days": 2}]}
