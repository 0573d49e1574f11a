"""`coldcast models`."""

from typing import TYPE_CHECKING, Annotated

import typer

from coldcast.cli.tables import print_table
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Servers

if TYPE_CHECKING:
    from coldcast.models.registry import Manifest

_TITLES = ("MODEL", "STATE", "PROMOTED (UTC)", "TRAINED THROUGH", "GATE LOSS", "OF THE ONE BEFORE")


def models(
    *,
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Serve the version before the live one, pinned.")
    ] = False,
    pin: Annotated[
        str | None, typer.Option(help="Serve this version, or `starter`, and keep the tuner off it.", metavar="NAME")
    ] = None,
    unpin: Annotated[bool, typer.Option("--unpin", help="Let the tuner replace the live model again.")] = False,
    servers: Servers,
) -> None:
    """List the promoted models with their scores, roll back, or pin one."""
    from coldcast.models.registry import STARTER
    from coldcast.transport.store import Store

    if rollback + bool(pin) + unpin > 1:
        raise ColdcastError("Give only one of --rollback, --pin and --unpin.")
    store = Store(servers)
    registry, manifest = store.registry, store.registry.manifest()
    if pin and pin.startswith(f"{STARTER}-") and pin == registry.load(STARTER).name:
        pin = STARTER  # the page and the forecasts give it its full name
    if rollback:
        if manifest.live == STARTER:
            raise ColdcastError("The starter is live, and there is no model before it.")
        names = [STARTER, *(version.name for version in manifest.versions)]
        pin = names[names.index(manifest.live) - 1]
    if pin or unpin:
        registry.choose(pin or manifest.live, pinned=not unpin)
    _print(manifest := registry.manifest())
    served = {header.model for shard in store.shards if (header := store.checkpoints(shard).header())}
    if others := sorted(served - {manifest.live}):
        print(
            f"The workers last served {', '.join(others)}. Those that are running take up {manifest.live} in seconds."
        )


def _print(manifest: "Manifest") -> None:
    from coldcast.models.registry import STARTER

    state = {manifest.live: "live, pinned" if manifest.pinned else "live"}
    rows: list[tuple[str, ...]] = []
    for version in reversed(manifest.versions):
        losses = (
            f"{version.metadata.scores[name]:.4g}" if version.metadata.scores else "" for name in ("candidate", "live")
        )
        dates = f"{version.promoted:%Y-%m-%d %H:%M}", str(version.metadata.trained_through or "")
        rows.append((version.name, state.get(version.name, ""), *dates, *losses))
    rows.append((STARTER, state.get(STARTER, "")))
    print_table(_TITLES, rows, "left")
