"""`coldcast inspect`."""

from datetime import UTC, datetime

import typer

from coldcast.cli.inputs import Balances, Orders, Products, Promotions, Receipts, Warehouses
from coldcast.domain.settings import Site
from coldcast.reading.options import Reading


def inspect(
    site: Site,
    reading: Reading,
    orders: Orders = None,
    balances: Balances = None,
    receipts: Receipts = None,
    promotions: Promotions = None,
    warehouses: Warehouses = None,
    products: Products = None,
) -> None:
    """Show how files would be read: columns, forms, what became of each row, and totals by week."""
    from coldcast.domain.events import Kind
    from coldcast.offline.inspection import inspection

    given = {
        Kind.ORDERS: orders,
        Kind.BALANCES: balances,
        Kind.RECEIPTS: receipts,
        Kind.PROMOTIONS: promotions,
        Kind.WAREHOUSES: warehouses,
        Kind.PRODUCTS: products,
    }
    paths = {kind: files for kind, files in given.items() if files}
    for line in inspection(paths, site, reading, now=datetime.now(UTC)):
        typer.echo(line)
