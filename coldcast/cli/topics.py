"""`coldcast publish` and `coldcast tail`."""

import sys
from datetime import UTC, datetime
from itertools import islice
from math import ceil
from typing import Annotated

import typer

from coldcast.cli import inputs
from coldcast.cli.progress import shown_progress
from coldcast.domain.inputs import Kind
from coldcast.domain.settings import Servers, Site
from coldcast.reading.options import Reading


def publish(
    *,
    files: inputs.Files,
    servers: Servers,
    site: Site,
    reading: Reading,
) -> None:
    """Send history from files to Kafka. Sending a file again adds nothing."""
    from coldcast.reading.files import read_inputs
    from coldcast.transport import publish as job

    given = read_inputs(files.by_kind(), site, reading, now=datetime.now(UTC))
    with shown_progress() as progress:
        step = progress("Publishing", sum(ceil(frame.height / job.SLICE_ROWS) for frame in given.events.values()))
        job.publish(given, site, servers, on_slice=step)
    count = sum(frame.height for frame in given.events.values())
    count -= bool(given.events[Kind.PURCHASES].height)  # the marker that says that they are given
    print(*given.summary, f"Published {count:,} events, in time zone {site.time_zone}.", sep="\n")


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
