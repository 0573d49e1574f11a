"""How long work tells whoever started it how far it is."""

from collections.abc import Callable

# Called with a stage's name and its number of steps; gives what to call after each step.
Progress = Callable[[str, int], Callable[[], None]]


def silent(stage: str, steps: int) -> Callable[[], None]:
    return lambda: None
