"""State in named parts, so that a checkpoint can write only those that changed."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import polars as pl
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Part = pl.DataFrame | Arrays
Parts = dict[str, Part | None]  # every part that exists; None for one that is as it was last given
Saved = Mapping[str, Any]

P = TypeVar("P", bound=Part)


class Shelf(dict[int, P], Generic[P]):
    """Numbered parts of one sort. Replace a part to change it: that is how the change is noticed."""

    def __init__(self, name: str, saved: Saved) -> None:
        self._prefix = f"{name}/"
        super().__init__(
            sorted((int(key.rpartition("/")[2]), part) for key, part in saved.items() if key.startswith(self._prefix))
        )
        self._unsaved: set[int] = set()

    def __setitem__(self, number: int, part: P) -> None:
        super().__setitem__(number, part)
        self._unsaved.add(number)

    def parts(self) -> Parts:
        unsaved, self._unsaved = self._unsaved, set()
        return {f"{self._prefix}{number}": part if number in unsaved else None for number, part in self.items()}


class Table:
    """A part that is a single frame."""

    def __init__(self, name: str, saved: Saved, empty: pl.DataFrame) -> None:
        self._name = name
        self.frame: pl.DataFrame = saved.get(name, empty)
        self._saved = saved.get(name)

    def parts(self) -> Parts:
        saved, self._saved = self._saved, self.frame
        return {self._name: None if saved is self.frame else self.frame}
