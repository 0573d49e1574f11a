"""`coldcast inspect`."""

from datetime import UTC, datetime

from coldcast.cli import inputs
from coldcast.domain.settings import Site
from coldcast.reading.options import Reading


def inspect(
    *,
    files: inputs.Files,
    site: Site,
    reading: Reading,
) -> None:
    """Show how files would be read: columns, forms, what became of each row, and totals by week."""
    from coldcast.offline.inspection import inspection

    for line in inspection(files.by_kind(), site, reading, now=datetime.now(UTC)):
        print(line, flush=True)
