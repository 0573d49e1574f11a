"""`coldcast inspect`."""

from datetime import UTC, datetime

from coldcast.cli import inputs
from coldcast.domain.settings import Site
from coldcast.reading.options import Reading


def inspect(
    *,
    orders: inputs.Orders = None,
    balances: inputs.Balances = None,
    receipts: inputs.Receipts = None,
    promotions: inputs.Promotions = None,
    warehouses: inputs.Warehouses = None,
    products: inputs.Products = None,
    site: Site,
    reading: Reading,
) -> None:
    """Show how files would be read: columns, forms, what became of each row, and totals by week."""
    from coldcast.offline.inspection import inspection

    paths = inputs.by_kind(
        orders=orders,
        balances=balances,
        receipts=receipts,
        promotions=promotions,
        warehouses=warehouses,
        products=products,
    )
    for line in inspection(paths, site, reading, now=datetime.now(UTC)):
        print(line, flush=True)
