"""What a probe for traps is given of a column, and what it gives back."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from evolve.sources.dialects import as_text, quote
from evolve.sources.protocol import Cell, Column, Table
from evolve.sources.sheets.columns import MISSING

_PLACEHOLDER = re.compile(
    r"(?i)|tb[acd]|t\.b\.[acd]\.?|unk(nown)?|missing|pending|undefined|blank|empty|nat|n/?d|\\n|no data"
    r"|not (available|applicable|known|set|given|specified|provided|recorded)|to be (determined|confirmed)"
    r"|0000-00-00( 00:00:00)?|未知|无|暂无|待定|不详"
)
_SPACES = {"\t": 9, "\n": 10, "\r": 13, "\N{NO-BREAK SPACE}": 160}


def is_placeholder(text: str) -> bool:
    """Whether this stands for a missing value, among numbers or dates."""
    return bool(_PLACEHOLDER.fullmatch(text.strip()) or MISSING.fullmatch(text.strip()))


def is_nothing(value: Cell) -> bool:
    """Whether a view may take this value for missing. Programs write 0 or -1 where they have no date."""
    return value in (None, 0, -1, "0", "-1") or is_placeholder(str(value))


@dataclass
class Cells:
    """One column's distinct values, as it is stored."""

    table: Table
    column: Column
    dialect: str
    counts: Counter[Cell]
    complete: bool
    """False if it has so many values that only some were read."""

    @property
    def path(self) -> str:
        return f"{self.table.name}.{self.column.name}"

    @property
    def name(self) -> str:
        return quote(self.column.name, self.dialect)

    @cached_property
    def present(self) -> list[str]:
        """The values that are no placeholders, as trimmed text, the most frequent first."""
        texts = (str(value).strip() for value, _ in self.counts.most_common())
        return list(dict.fromkeys(text for text in texts if not is_placeholder(text)))

    @cached_property
    def placeholders(self) -> list[str]:
        return [value for value in self.counts if isinstance(value, str) and is_placeholder(value)]

    @cached_property
    def trimmed(self) -> str:
        """SQL for the value as text, without the space around it."""
        text = self.name if self.dialect == "sqlite" else as_text(self.name, self.dialect)
        seen = {char for value in self.counts if isinstance(value, str) for char in _SPACES if char in value}
        for char in sorted(seen):
            text = f"REPLACE({text}, {self.literal(char)}, ' ')"
        return f"TRIM({text})"

    def literal(self, text: str) -> str:
        escaped = text.replace("\\", "\\\\") if self.dialect == "mysql" else text
        return "'" + escaped.replace("'", "''") + "'"

    def rows_of(self, texts: list[str]) -> int:
        """How many rows hold these trimmed values."""
        wanted = set(texts)
        return sum(count for value, count in self.counts.items() if str(value).strip() in wanted)


@dataclass
class Mend:
    """A view of one column that a probe suggests."""

    trap: str
    """Tells it from other views of the column, from one `explore` to the next."""
    text: str
    sql: str
    expected: Callable[[Cell], Cell]
    """What each value must become, worked out without SQL. The view is checked against it."""
    unit: str = ""
    doubt: str = ""
    """Both figures, where the reading is in doubt. It is then only proposed."""


def some(values: list[str]) -> str:
    return ", ".join(repr(value[:40]) for value in values[:3])
