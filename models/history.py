"""What the forecaster is given: all that is known at the end of one complete week, the origin."""

from dataclasses import dataclass
from datetime import date

from coldcast.domain.arrays import Array, Index, Mask

HORIZONS = 4


@dataclass(frozen=True, kw_only=True)
class History:
    """Complete weeks, oldest first. `span` is those weeks and then the HORIZONS coming ones.

    Every series has at least one week, and all warehouses of a SKU are present together.
    """

    first_week: date
    sku: Index  # (series,); series of one SKU share a number
    demand: Array  # (series, weeks); NaN before a series starts
    days: Array  # (series, weeks, 7); sold on each day from Monday; NaN for weekly totals
    price_types: Array  # (series, weeks, PRICE_TYPES); counts of order lines
    price: Array  # (series, weeks); mean unit price by quantity; NaN where none was given
    promotion: Array  # (series, span); share of the week's days on planned promotion
    discount: Array  # (series, span); planned depth averaged over the week's days; 0 where none was given
    calendar: Mask  # (span, 7, MARKS)
