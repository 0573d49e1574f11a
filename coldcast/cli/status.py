"""`coldcast status`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from coldcast.domain.settings import Servers


def status(*, json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False, servers: Servers) -> None:
    """Show the workers, their lag, how far time has come, the live model and any alerts."""
    import msgspec

    from coldcast.domain.time import SECOND
    from coldcast.transport import status as job
    from coldcast.transport.store import Store

    def when(instant: int | None) -> str:
        return f"{datetime.fromtimestamp(instant // SECOND, UTC):%Y-%m-%d %H:%M} UTC" if instant else "none yet"

    now = job.status(Store(servers))
    if json:
        print(msgspec.json.encode(now).decode())
        return
    print(f"Workers: {now.workers or 'none; start one with `coldcast worker`'}")
    print(f"Model: {now.model}{', pinned' if now.pinned else ''}")
    behind = ", ".join(f"{lag:,} of {topic}" for topic, lag in now.input_lag.items() if lag)
    print(f"Messages not yet read: {behind or 'none'}")
    print(f"Rejected: {f'{now.rejected:,}; see `coldcast tail rejected`' if now.rejected else 'none'}")
    for number, shard in enumerate(now.shards):
        closed = f"orders to {when(shard.watermark.orders)}, balances to {when(shard.watermark.balances)}"
        print(f"Shard {number}: {shard.lag:,} records behind, {closed}")
    for alert in now.alerts:
        print(f"Alert: {alert}")
