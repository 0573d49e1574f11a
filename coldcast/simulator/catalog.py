"""The simulated warehouses and what they sell. All figures are invented."""

from typing import NamedTuple

import numpy as np
import polars as pl


class _Product(NamedTuple):
    sku: str
    name: str
    unit: str
    shelf_life_days: int
    lead_time_days: int
    case_size: int
    portions: int  # per unit; stock is counted in whole portions, so that the ledger adds up exactly
    line_size: float  # mean units on an order line
    price: float  # yuan per unit
    peak_day: int  # of the year
    season: float  # log demand at the peak
    festive: float  # log demand during a holiday break


_PRODUCTS = (
    _Product("durian", "金枕榴莲 Monthong durian", "kg", 4, 2, 18, 10, 6.0, 52.0, 150, 0.6, 0.45),
    _Product("mango", "百色芒果 Baise mango", "kg", 7, 2, 10, 10, 4.0, 14.0, 195, 0.5, 0.25),
    _Product("strawberry", "草莓 Strawberries", "box", 3, 1, 8, 1, 3.0, 26.0, 30, 0.7, 0.35),
    _Product("milk", "水牛鲜奶 Fresh buffalo milk", "bottle", 9, 1, 12, 1, 5.0, 9.5, 210, 0.08, -0.3),
    _Product("shrimp", "北海鲜虾 Beihai shrimp", "kg", 3, 1, 5, 10, 2.0, 68.0, 280, 0.2, 0.55),
    _Product("mandarin", "武鸣沃柑 Wuming mandarin", "kg", 14, 3, 15, 10, 5.0, 9.0, 50, 0.7, 0.4),
    _Product("choy-sum", "菜心 Choy sum", "bag", 3, 1, 10, 1, 4.0, 5.5, 350, 0.15, -0.15),
    _Product("yoghurt", "酸奶 Yoghurt", "cup", 18, 3, 24, 1, 8.0, 6.0, 200, 0.2, -0.1),
)
_SUPPLIERS = {"Simulated Orchards": 2000.0, "Simulated Dairy": 200.0, "Simulated Market": 500.0}  # minimum orders
_CATEGORIES = (
    "fruit",
    "fruit",
    "fruit",
    "dairy",
    "seafood",
    "fruit",
    "vegetables",
    "dairy",
)  # of the products, in turn
_SUPPLIER_OF = dict(zip(("fruit", "dairy", "seafood", "vegetables"), [*_SUPPLIERS, "Simulated Market"], strict=True))
_COST_SHARE = 0.6  # of the price
_CITY_CENTRE = (22.817, 108.366)
_CITY_RADIUS_DEGREES = 0.12


def draw_warehouses(rng: np.random.Generator, count: int) -> pl.DataFrame:
    """`traffic` is a warehouse's share of customers, with a mean of 1."""
    latitude, longitude = (_CITY_CENTRE + _CITY_RADIUS_DEGREES * rng.uniform(-1, 1, (count, 2))).round(4).T
    traffic = rng.lognormal(0, 0.3, count)
    columns = {"latitude": latitude, "longitude": longitude, "traffic": traffic / traffic.mean()}
    return pl.DataFrame({"warehouse": [f"sim-{number + 1:02}" for number in range(count)], **columns})


def draw_products(rng: np.random.Generator, count: int) -> pl.DataFrame:
    """The main products, then a long tail of their variants. `popularity` is 1 for a main product."""
    edition, original = np.divmod(np.arange(count), len(_PRODUCTS))
    variant = edition > 0
    suffix = pl.Series([f"-{number + 1}" if number else "" for number in edition])
    return pl.DataFrame(_PRODUCTS)[original].with_columns(
        pl.col("sku", "name") + suffix,
        pl.col("price") * np.where(variant, rng.lognormal(0, 0.2, count), 1),
        pl.col("peak_day") + variant * rng.integers(-45, 46, count),
        category=pl.Series(_CATEGORIES).gather(original),
        supplier=pl.Series(_CATEGORIES).replace(_SUPPLIER_OF).gather(original),
        popularity=np.where(variant, rng.lognormal(-1.4, 0.7, count), 1),
    )


def products_table(products: pl.DataFrame) -> pl.DataFrame:
    terms = "shelf_life_days", "lead_time_days", "case_size", "supplier", "category"
    price = pl.col("price").round(1)
    return products.select("sku", "name", "unit", *terms, unit_cost=(_COST_SHARE * price).round(2), unit_price=price)


def suppliers_table() -> pl.DataFrame:
    return pl.DataFrame({"supplier": list(_SUPPLIERS), "min_order_value": list(_SUPPLIERS.values())})
