"""How to buy."""

from dataclasses import dataclass

from coldcast.domain.settings import check_bounds, setting


@dataclass(frozen=True)
class Buying:
    """A product's own terms outrank its supplier's, and those the ones given here."""

    service_level: float = setting(
        0.95, "The wanted chance that an order lasts until the next one arrives.", min=0.5, max=0.999
    )
    order_every_days: int = setting(1, "Days from one chance to order to the next.", min=1, max=14)
    lead_time_days: float | None = setting(None, "For products that give none: days until an order arrives.", min=0)
    shelf_life_days: float | None = setting(None, "For products that give none: days that a delivery keeps.", min=1)
    case_size: float | None = setting(None, "For products that give none: the quantity in a case.", min=0.001)
    transfer_days: int | None = setting(
        None, "Days that stock takes between warehouses. Turns on transfers of what would spoil.", min=0, max=14
    )

    def __post_init__(self) -> None:
        check_bounds(self)
