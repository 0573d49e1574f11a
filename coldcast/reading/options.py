"""The settings that settle what a file or a message leaves open."""

from dataclasses import dataclass
from enum import StrEnum

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import setting


class DateOrder(StrEnum):
    DAY = "day-first"
    MONTH = "month-first"
    YEAR = "year-first"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class Sign(StrEnum):
    POSITIVE = "positive"
    NEGATIVE = "negative"
    UNSIGNED = "unsigned"


class Overlap(StrEnum):
    ONCE = "once"
    ADD = "add"


class Meaning(StrEnum):
    """Of a status or a kind of row. Each is the name of a profile's rule."""

    COUNT = "count"
    SKIP = "skip"
    CANCEL = "cancel"
    REVERSE = "reverse"
    BLOCK = "block"


@dataclass(frozen=True)
class Reading:
    """How to read the inputs. Whatever is left unset is told from the data, or asked for."""

    profile: str | None = setting(None, "The system that the data comes from, or your own .toml.", metavar="NAME")
    column: tuple[str, ...] = setting((), "Name a column: sku=Article, or balances.sku=Part.", metavar="FIELD=NAME")
    constant: tuple[str, ...] = setting((), "A field that has no column: warehouse=north.", metavar="FIELD=TEXT")
    date_order: DateOrder | None = setting(None, "How to read 03/04/2026.")
    decimal: DecimalMark | None = setting(None, "The decimal mark, which says how to read 1,250 and 1.250.")
    sign: Sign | None = setting(None, "The sign of a sale; unsigned if only a row's kind marks a return.")
    overlap: Overlap | None = setting(None, "Whether rows with no id that two files share count once or add up.")
    sheet: tuple[str, ...] = setting((), "A sheet to read, or balances=NAME for one input.", metavar="NAME")
    encoding: str | None = setting(None, "The encoding of text files, such as gb18030.", metavar="NAME")
    word: tuple[str, ...] = setting((), f"What a status or kind means: {', '.join(Meaning)}.", metavar="WORD=RULE")
    ignore: tuple[str, ...] = setting((), "A column that means nothing, whatever it is called.", metavar="NAME")

    def __post_init__(self) -> None:
        # Python callers write "negative" for Sign.NEGATIVE, and one text for a list of one.
        kinds = {"date_order": DateOrder, "decimal": DecimalMark, "sign": Sign, "overlap": Overlap}
        for name, choices in kinds.items():
            if (value := getattr(self, name)) is not None:
                if value not in list(choices):
                    raise ColdcastError(f"The setting {name} is one of {', '.join(choices)}, not {value!r}.")
                object.__setattr__(self, name, choices(value))
        for name in ("column", "constant", "sheet", "word", "ignore"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        for pair in (*self.column, *self.constant):
            if "=" not in pair:
                raise ColdcastError(f"--column and --constant take FIELD=TEXT, such as sku=Article, not {pair!r}.")
        for pair in self.word:
            if pair.rpartition("=")[2].strip() not in list(Meaning):
                raise ColdcastError(f"--word takes WORD=RULE with one of {', '.join(Meaning)}, not {pair!r}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise ColdcastError(f"{self.encoding!r} is not an encoding; give a name such as gb18030.") from None
