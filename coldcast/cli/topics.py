"""`coldcast publish` and `coldcast tail`."""

import sys
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

import typer

from coldcast.cli import inputs
from coldcast.cli.progress import shown_progress
from coldcast.cli.store import with_agreed_zone
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Servers, Site
from coldcast.reading.options import Reading


def publish(
    *,
    context: typer.Context,
    files: inputs.Files,
    replace: Annotated[
        bool, typer.Option("--replace", help="Make each file the truth for its warehouses and its span of time.")
    ] = False,
    start: Annotated[
        str | None, typer.Option("--from", help="With --replace: start the span this early.", metavar="TIME")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--until", help="With --replace: end the span this late.", metavar="TIME")
    ] = None,
    servers: Servers,
    site: Site,
    reading: Reading,
) -> None:
    """Send history from files to Kafka. Lines that are there already count once."""
    from coldcast.agents import publishing
    from coldcast.domain.as_of import moment
    from coldcast.reading.files import read_inputs

    if (start or end) and not replace:
        raise ColdcastError("--from and --until give the span of --replace, so give that too.")
    paths, site = files.by_kind(), with_agreed_zone(context, site, servers)
    span = (moment(text, site.zone, option) if text else None for option, text in (("--from", start), ("--until", end)))
    replacing, now = publishing.Replacing(*span) if replace else None, datetime.now(UTC)
    given = read_inputs(paths, site, reading, now=now)
    with shown_progress() as progress:
        options: Any = {"overlap": reading.overlap, "replacing": replacing, "progress": progress}
        said = publishing.publish(given, site, servers, now=int(now.timestamp() * 1e6), **options)
    print(*given.summary, *said, sep="\n")


def tail(
    wanted: Annotated[
        str,
        typer.Argument(metavar="TOPIC", help="Such as forecasts, weeks, balances, rejected or a topic's full name."),
    ],
    *,
    follow: Annotated[bool, typer.Option(help="Wait for more, or stop at the topic's present end.")] = True,
    new: Annotated[bool, typer.Option("--new", help="Skip what the topic already holds.")] = False,
    limit: Annotated[int | None, typer.Option(help="Stop after this many messages.", min=0)] = None,
    servers: Servers,
) -> None:
    """Print a topic's messages, one a line."""
    from coldcast.transport import kafka
    from coldcast.transport.topics import Own, own_topic

    short = wanted.removeprefix("coldcast.")
    name = own_topic(servers, Own(short)) if short in list(Own) else wanted
    for record in islice(kafka.read(servers, name, follow=follow, from_end=new), limit):
        sys.stdout.buffer.write((record.value or b"null") + b"\n")
        sys.stdout.buffer.flush()
