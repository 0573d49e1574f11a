"""Follow the live forecasts. This loads neither torch nor Faust."""

from collections.abc import Iterator

import msgspec

from coldcast.domain.errors import ColdcastError
from coldcast.domain.outputs import Forecast
from coldcast.domain.settings import Servers
from coldcast.transport import kafka
from coldcast.transport.topics import Own, own_topic

__all__ = ["ColdcastError", "Forecast", "Servers", "forecasts"]
_decode = msgspec.json.Decoder(Forecast).decode


def forecasts(servers: Servers, *, follow: bool = True) -> Iterator[Forecast]:
    """The present forecast of every series and then, with `follow`, each newer one. None comes twice or out of turn."""
    versions: dict[bytes, int] = {}
    present: dict[bytes, Forecast] | None = {}
    for record in kafka.read(servers, own_topic(servers, Own.FORECASTS), follow=follow, mark_present=True):
        if record is None:
            yield from (present or {}).values()
            present = None
        elif record.value is None:  # the series has expired, or was taken back
            (present or {}).pop(record.key, None)
        elif (forecast := _decode(record.value)).version > versions.get(record.key, -1):
            versions[record.key] = forecast.version
            if present is None:
                yield forecast
            else:
                present[record.key] = forecast
