"""What the live service stores carries a format number. An older format is migrated, and a newer one refused."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from coldcast.domain.errors import ColdcastError

T = TypeVar("T")
Stored = TypeVar("Stored", bound=msgspec.Struct)
FORMAT = 1


def migrate(name: str, stored: T, version: int, migrations: Sequence[Callable[[T], T]]) -> T:
    """The first migration leads from format 1 to 2. Reading a newer format would lose what we do not know of it."""
    if version > len(migrations) + 1:
        raise ColdcastError(f"A newer coldcast has stored {name} here, in format {version}; upgrade this one.")
    for step in migrations[version - 1 :]:
        stored = step(stored)
    return stored


def decode(data: bytes | str, kind: type[Stored]) -> Stored:
    """JSON of a struct that has a `format` field and, from format 2 on, `migrations` of its fields as a dict."""
    migrations, fields = getattr(kind, "migrations", ()), msgspec.json.decode(data, type=dict[str, Any])
    fields = migrate("its state", fields, fields.pop("format", 1), migrations)
    record: Any = msgspec.convert(fields, kind)
    assert record.format == len(migrations) + 1, f"{kind.__name__} lacks a migration to its format"
    return record  # type: ignore[no-any-return]
