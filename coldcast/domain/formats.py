"""The JSON that the live service keeps in Redis and Kafka carries a format number, and a newer one is refused."""

from typing import TypeVar

import msgspec

from coldcast.domain.errors import ColdcastError

FORMAT = 1
Stored = TypeVar("Stored", bound=msgspec.Struct)


class _Stamp(msgspec.Struct):
    format: int = FORMAT


def decode(data: bytes | str, kind: type[Stored]) -> Stored:
    """Reading on would drop the fields that we do not know, and lose them at the next write."""
    if (found := msgspec.json.decode(data, type=_Stamp).format) > FORMAT:
        raise ColdcastError(f"A newer coldcast has stored its state here, in format {found}; upgrade this one.")
    return msgspec.json.decode(data, type=kind)
