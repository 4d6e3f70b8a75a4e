"""Reads CSV and its kin."""

import csv
import re
from collections import Counter
from itertools import chain, islice
from pathlib import Path

from evolve.errors import InputError
from evolve.sources.encodings import decoded
from evolve.sources.sheets.grid import Grid, excerpt
from evolve.sources.sheets.numbers import parse_number
from evolve.sources.sheets.settings import SheetReading

_END = "\ufdd1"


def read_delimited(path: Path, reading: SheetReading) -> Grid:
    encoding = reading.encoding or _encoding(path)
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    grid = Grid()
    try:
        with path.open(encoding=encoding) as file:
            head = list(islice(file, 300)) or [""]
            head[0] = head[0].removeprefix("\ufeff")
            if re.match(r"(?i)\s*<(!doctype|html|\?xml|table)|%PDF", head[0]):
                raise InputError("it holds HTML, XML or PDF, whatever its name. Save it as xlsx or CSV.")
            if stated := re.fullmatch(r'"?sep=([^"])"?\s*', head[0]):
                head[0] = "\n"
            grid.delimiter = reading.delimiter or (stated[1] if stated else _delimiter(head))
            lengths = []
            for cells in csv.reader(
                chain(head, file, [_END]), delimiter=grid.delimiter, skipinitialspace=True
            ):
                grid.append(cells)
                lengths.append(len(cells))
    except UnicodeError:
        raise InputError(f"it is not {encoding} text. Set reading.encoding.") from None
    except csv.Error as error:
        raise InputError(
            f"row {len(grid.rows) + 1} cannot be read ({error}). Is a quote not closed?"
        ) from None
    if grid.rows.pop() != _END:
        raise InputError(f"a quote that opens in row {len(grid.rows) + 1} is never closed.")
    if len(set(lengths[:-2])) == 1 and 1 < lengths[-2] < lengths[0]:
        grid.warnings.append(f"{grid.quote([len(grid.rows) - 1])} has too few fields: is the file cut short?")
    if not reading.encoding and encoding not in ("utf_8", "utf_16", "utf_32", "ascii"):
        word = next((match[0] for row in grid.rows if (match := re.search(r"\w*[^\0-\x7f]+\w*", row))), "")
        grid.warnings.append(f"read as {encoding}{word and ', as in ' + excerpt(word)} (override: encoding)")
    return grid


def _encoding(path: Path) -> str:
    best = decoded(path)
    if best is None:
        raise InputError("it is not text in UTF-8, UTF-16, Windows-1252 or GBK. Set reading.encoding.")
    return best.encoding


def _delimiter(lines: list[str]) -> str:
    """The one that gives most rows the same width. A comma loses ties, since numbers hold commas too."""

    def agreeing_rows(delimiter: str) -> int:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if row)
        most = max((count for width, count in widths.items() if width > 1), default=0)
        return most if delimiter == "," or most * 4 > widths.total() else -1

    # Under a single heading, the commas of numbers separate nothing.
    cells = [line.strip() for line in lines[1:] if line.strip()]
    if cells and "," not in lines[0] and all(parse_number(c) or parse_number(c, ",") for c in cells):
        return "\t"
    return max("\t;|,", key=agreeing_rows)
