"""Prints results. Text from data and models is never read as markup or as terminal codes."""

import json
import re
from collections.abc import Sequence
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# Some readers of lines split at these two as well.
_ESCAPED = re.compile(rf"{_CONTROL.pattern}|[\u2028\u2029]")


def printable(text: object) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(text))


def say(*lines: object) -> None:
    for line in lines:
        print(printable(line), flush=True)


def say_json(value: Any) -> None:
    say(_ESCAPED.sub(lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False)))


def say_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], most: int | None = None) -> None:
    from rich.cells import cell_len, set_cell_size

    cells = [[_shown(cell) for cell in row] for row in (columns, *rows[:most])]
    widths = [max(cell_len(row[at]) for row in cells if at < len(row)) for at in range(max(map(len, cells)))]
    cells.insert(1, ["-" * min(width, 40) for width in widths])
    for row in cells:
        say("  ".join([*map(set_cell_size, row[:-1], widths), *row[-1:]]))
    if most is not None and len(rows) > most:
        say(f"... and {len(rows) - most:,} more rows (--json prints all)")


def _shown(cell: object) -> str:
    """A sum's last digits are noise, and a huge cell would fill the terminal."""
    from toolstore.records import shortened

    value = float(f"{cell:.14g}") if isinstance(cell, float) else cell
    return " ".join(str("" if value is None else shortened(value)).split())
