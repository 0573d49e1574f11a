"""Progress on standard error: bars in a terminal, and a line now and then in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from coldcast.offline.progress import Progress

_LOG_EVERY_S = 10


@contextmanager
def shown_progress() -> Iterator[Progress]:
    import rich.progress
    from rich.console import Console

    console = Console(stderr=True)
    logged = monotonic()

    def begin(stage: str, steps: int) -> Callable[[], None]:
        task = bars.add_task(stage, total=steps)

        def step() -> None:
            nonlocal logged
            bars.advance(task)
            if not console.is_terminal and monotonic() > logged + _LOG_EVERY_S:
                logged = monotonic()
                console.print(f"{stage}: {bars.tasks[task].percentage:.0f}%")

        return step

    with rich.progress.Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        yield begin
