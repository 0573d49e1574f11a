"""The one store that every holder of state registers with, by a name, a schema and its migrations.

A state is one part, stored under its name, or numbered parts, stored as `name/number`. Its version is 1 more than
it has migrations, so neither can change without the other. The part `contents` lists every state with its version
and its parts. So a state that is renamed, lost or reshaped stops the start, and only one that is new begins empty.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, Generic, TypeVar

import msgspec

from coldcast.domain.arrays import Mask
from coldcast.domain.errors import ColdcastError
from coldcast.domain.formats import migrate
from coldcast.state import codec
from coldcast.state.schema import P, conform

Saved = Mapping[str, bytes]
Snapshot = dict[str, bytes | None]  # every part that exists; None for one that is as it was last given
Migrations = Sequence[Callable[[Any], Any]]  # each takes a part to the next version
K = TypeVar("K", bound=int | None)

_CONTENTS = "contents"
_Contents = dict[str, tuple[int, list[int | None]]]
_RELEASED_VALUES = ("clock", "series", "warehouses", "products", "promotions", "opened", "spans", "silences", "stock")


class MapState(dict[K, P], Generic[K, P]):
    """Numbered parts. Assign one, or `touch` one that was changed in place, to have it in the next snapshot."""

    def __init__(self, restored: Mapping[K, P], *, version: int, migrated: bool) -> None:
        super().__init__(restored)
        self.version = version
        self.read: Callable[[K], P] = self.__getitem__
        self.changed: set[K] = set(restored) if migrated else set()

    def __setitem__(self, number: K, part: P) -> None:
        super().__setitem__(number, part)
        self.changed.add(number)

    def touch(self, *numbers: K) -> None:
        self.update({number: self.get(number) for number in numbers})  # type: ignore[misc]
        self.changed.update(numbers)

    def mirror(self, read: Callable[[K], P]) -> dict[K, P]:
        """For a holder that keeps the data in a form of its own, which `read` gives. Hands over what was restored."""
        restored, self.read = dict(self), read
        self.update(dict.fromkeys(restored))  # type: ignore[arg-type]
        return restored


class ValueState(Generic[P]):
    """A single part."""

    def __init__(self, state: MapState[None, P]) -> None:
        self._state = state

    @property
    def value(self) -> P:
        return self._state[None]

    @value.setter
    def value(self, part: P) -> None:
        self._state[None] = part


class StateStore:
    def __init__(self, saved: Saved | None = None) -> None:
        # A holder that stores the numbers of series adds a function, which takes those that stay and drops the others.
        self.renumberers: list[Callable[[Mask], None]] = []
        self._saved = dict(saved or {})
        self._listed = self._saved.pop(_CONTENTS, None)
        self._contents = msgspec.json.decode(self._listed, type=_Contents) if self._listed else _released(self._saved)
        self._states: dict[str, MapState[Any, Any]] = {}

    def map(
        self, name: str, schema: P, *, optional: Collection[str] = (), migrations: Migrations = ()
    ) -> MapState[Any, P]:
        assert name not in self._states, f"{name} is registered twice"
        version, numbers = self._contents.pop(name, (1, []))
        restored: dict[Any, P] = {}
        for number in numbers:
            if (key := _key(name, number)) not in self._saved:
                raise ColdcastError(f"The stored state lacks its part {key}.")
            part = migrate(key, codec.decode(self._saved.pop(key)), version, migrations)
            restored[number] = conform(key, part, schema, optional)
        self._states[name] = MapState(restored, version=len(migrations) + 1, migrated=version <= len(migrations))
        return self._states[name]

    def value(
        self, name: str, empty: P, *, optional: Collection[str] = (), migrations: Migrations = ()
    ) -> ValueState[P]:
        state = self.map(name, empty, optional=optional, migrations=migrations)
        if not state:
            state[None] = empty
        return ValueState(state)

    def check_claimed(self) -> None:
        """Call this once every holder has registered."""
        if unknown := sorted({*self._contents, *self._saved}):
            raise ColdcastError(f"The stored state holds {unknown[0]}, which this coldcast does not know; upgrade it.")

    def renumbered(self, kept: Mask) -> "StateStore":
        """A store for new holders, in which the `kept` series have the first numbers. This one is then spent."""
        for renumber in self.renumberers:
            renumber(kept)
        self.touch_all()
        return StateStore(self.snapshot())  # type: ignore[arg-type]

    def touch_all(self) -> None:
        self._listed = None
        for state in self._states.values():
            state.changed.update(state)

    def snapshot(self) -> Snapshot:
        contents = msgspec.json.encode({name: (each.version, list(each)) for name, each in self._states.items()})
        parts: Snapshot = {_CONTENTS: None if contents == self._listed else contents}
        self._listed = contents
        for name, state in self._states.items():
            parts |= dict.fromkeys(_keys(name, tuple(state)))
            parts |= {
                _key(name, number): codec.encode(state.read(number)) for number in state.changed if number in state
            }
            state.changed.clear()
        return parts


def _key(name: str, number: int | None) -> str:
    return name if number is None else f"{name}/{number}"


@lru_cache(maxsize=256)  # a thousand parts stay as they are from one snapshot to the next
def _keys(name: str, numbers: tuple[int | None, ...]) -> list[str]:
    return [_key(name, number) for number in numbers]


def _released(saved: Saved) -> _Contents:
    """0.1.0 listed no contents. It always stored _RELEASED_VALUES, and the imputer along with the hours."""
    always = (*_RELEASED_VALUES, *["imputer"] * ("hour/0" in saved)) if saved else ()
    numbers: dict[str, list[Any]] = {name: [None] for name in always}
    for name, _, number in (key.partition("/") for key in saved if key not in always):
        numbers.setdefault(name, []).append(int(number) if number else None)
    return {name: (1, sorted(each)) for name, each in numbers.items()}
