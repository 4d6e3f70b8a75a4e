"""What the reader of sheets says of columns, as comments in the database that it writes."""

import re

MIXED_CURRENCIES = "Amounts in several currencies, which cannot be added or compared"
HIDDEN_COLUMN = "The sheet hides this column"
HIDDEN_ROW = "Whether the sheet hides this row, or filters it out"
HIDDEN_ROW_NOT_TOTALLED = f"{HIDDEN_ROW}. Its own total leaves such rows out"


def unit_comment(unit: str) -> str:
    return f"Unit: {unit}"


def unit_of(comment: str) -> str:
    return said[1] if (said := re.match(r"Unit: ([^\s.]+)", comment)) else ""
