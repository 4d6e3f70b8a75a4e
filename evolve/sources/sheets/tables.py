"""Writes a region of a sheet to DuckDB as a typed table."""

from collections.abc import Iterator
from itertools import chain

from duckdb import DuckDBPyConnection

from evolve.sources.sheets.columns import decimal_marks, type_column
from evolve.sources.sheets.comments import HIDDEN_COLUMN, HIDDEN_ROW, HIDDEN_ROW_NOT_TOTALLED
from evolve.sources.sheets.grid import SEPARATOR, column_letters
from evolve.sources.sheets.headers import headings
from evolve.sources.sheets.layout import Region
from evolve.sources.sheets.names import column_names, quoted
from evolve.sources.sheets.settings import SheetReading
from evolve.sources.sheets.shapes import shape
from evolve.sources.sheets.totals import counts_hidden_rows, find_totals

_CELLS_A_BATCH = 400_000


def write_table(
    connection: DuckDBPyConnection, name: str, region: Region, reading: SheetReading
) -> list[str]:
    """Write the region as a typed table, and return the warnings."""
    grid = region.grid
    marks = decimal_marks(cell for row in region.body[:500] for cell in grid.cells(row))
    if not marks and grid.delimiter == ";":
        marks = {".", ","}
    decimal = reading.decimal or ("," if marks == {","} else ".")
    body, totals, warnings = _data_rows(region, reading, decimal)
    if reading.merged == "fill":
        warnings += _fill_merges(region, body)
    body, flag = _with_hidden_rows(region, body, totals, reading, decimal, warnings)
    packed = _transpose(region, body)
    titles = headings(grid, region.header)
    named = [any(grid.cells(row)[index] for row in region.header) for index in range(grid.width)]
    kept = [
        index for index in range(grid.width) if named[index] or any(b.strip(SEPARATOR) for b in packed[index])
    ]
    names = column_names(titles[index] for index in kept)
    warnings += _header_warnings(region, reading, dict(zip(kept, names, strict=True)), titles)
    types, comments = [], {}
    for index, column in zip(kept, names, strict=True):
        values = dict.fromkeys(chain.from_iterable(batch.split(SEPARATOR) for batch in packed[index]))
        typed = type_column(column, list(filter(None, values)), reading, marks, " ".join([name, *names]))
        types.append(typed.sql_type)
        comments[column] = typed.comment
        if index in grid.hidden_columns:
            comments[column] = ". ".join(filter(None, [typed.comment, HIDDEN_COLUMN]))
            warnings.append(f"column {column!r}: hidden in the sheet, but read (override: hidden_columns)")
        warnings += [f"column {column!r}: {note}" for note in typed.notes]
        for at, batch in enumerate(packed[index] if typed.spellings else []):
            cells = batch.split(SEPARATOR)
            packed[index][at] = SEPARATOR.join(map(typed.spellings.get, cells, cells))
    columns = [packed[index] for index in kept]
    if flag:
        names, types = column_names([*names, "hidden"]), [*types, "BOOLEAN"]
        comments[names[-1]] = flag
        columns.append(
            [SEPARATOR.join(str(r in grid.hidden_rows) for r in b) for b in _batches(region, body)]
        )
    declared = ", ".join(f"{quoted(column)} {kind}" for column, kind in zip(names, types, strict=True))
    connection.execute(f"CREATE TABLE {quoted(name)} ({declared})")
    unpacked = ", ".join(["nullif(unnest(string_split(?, chr(31))), '')"] * len(names))
    for batches in zip(*columns, strict=True):
        connection.execute(f"INSERT INTO {quoted(name)} SELECT {unpacked}", batches)
    for column in filter(comments.get, comments):
        literal = comments[column].replace("'", "''")
        connection.execute(f"COMMENT ON COLUMN {quoted(name)}.{quoted(column)} IS '{literal}'")
    return warnings


def _with_hidden_rows(
    region: Region,
    body: list[int],
    totals: list[int],
    reading: SheetReading,
    decimal: str,
    warnings: list[str],
) -> tuple[list[int], str]:
    """The rows to write, and the comment of the column that flags the hidden ones, if they may not count."""
    grid = region.grid
    hidden = [row for row in body if row in grid.hidden_rows]
    # Where collapsed groups show only their totals, the hidden rows are all the data.
    if len(hidden) in (0, len(body)) or reading.hidden_rows == "read":
        return body, ""
    if reading.hidden_rows == "skip":
        return [row for row in body if row not in grid.hidden_rows], ""
    counted = counts_hidden_rows(grid, body, totals, decimal)
    reason = "the sheet's total counts them" if counted else "a column flags them"
    warnings.append(f"read the hidden {grid.quote(hidden)}, and {reason} (override: hidden_rows)")
    return body, {True: "", False: HIDDEN_ROW_NOT_TOTALLED, None: HIDDEN_ROW}[counted]


def _data_rows(region: Region, reading: SheetReading, decimal: str) -> tuple[list[int], list[int], list[str]]:
    """The rows of data, the rows of totals that were left out, and the warnings."""
    grid, body, warnings = region.grid, region.body, []
    header = {grid.rows[row] for row in region.header}
    if repeats := [row for row in body if grid.rows[row] in header and SEPARATOR in grid.rows[row]]:
        warnings.append(
            f"left out {grid.quote(repeats)} as repeats of the header (override: header_rows = 0)"
        )
        body = sorted(set(body) - set(repeats))
    if reading.totals == "keep":
        return body, [], warnings
    totals, doubtful = find_totals(grid, body, decimal)
    if reading.totals == "drop":
        totals = sorted(totals + doubtful)
    elif doubtful:
        warnings.append(f'kept {grid.quote(doubtful)}, which may be totals (override: totals = "drop")')
    if totals:
        warnings.append(f'left out {grid.quote(totals)} as totals (override: totals = "keep")')
        body = sorted(set(body) - set(totals))
    return body, totals, warnings


def _fill_merges(region: Region, body: list[int]) -> list[str]:
    """Repeat a cell that is merged downwards in each of its rows."""
    grid, rows, numbers = region.grid, set(body) if region.grid.merges else set(), []
    for merge in grid.merges:
        if merge.top not in rows or merge.left >= grid.width:
            continue
        below = [row for row in range(merge.top + 1, min(merge.bottom, len(grid.rows))) if row in rows]
        for row in below:
            cells = grid.cells(row)
            cells[merge.left] = grid.cells(merge.top)[merge.left]
            grid.rows[row] = SEPARATOR.join(cells).rstrip(SEPARATOR)
        if below and shape(grid, merge.top)[merge.left] == "n":
            numbers.append(f"{column_letters(merge.left)}{merge.top + 1}")
    return [
        f'merged numbers, as in {at}, repeat in each row (override: merged = "once")' for at in numbers[:1]
    ]


def _batches(region: Region, body: list[int]) -> Iterator[list[int]]:
    size = _CELLS_A_BATCH // region.grid.width
    return (body[start : start + size] for start in range(0, len(body), size))


def _transpose(region: Region, body: list[int]) -> list[list[str]]:
    """Each column as a list of packed batches."""
    columns: list[list[str]] = [[] for _ in range(region.grid.width)]
    for rows in _batches(region, body):
        batch = zip(*map(region.grid.cells, rows), strict=True)
        for column, cells in zip(columns, batch, strict=True):
            column.append(SEPARATOR.join(cells))
    return columns


def _header_warnings(
    region: Region, reading: SheetReading, names: dict[int, str], titles: list[str]
) -> Iterator[str]:
    grid, header = region.grid, region.header
    if reading.header_rows is None:
        if not header:
            yield f"found no header, so {grid.quote(region.body[:1])} is data (override: header_rows)"
        elif len(header) > 1 or set(shape(grid, header[0])) & set("nyd"):
            yield f"read {grid.quote(header)} as the header (override: header_rows)"
    if not header:
        return
    if renamed := [f"{column_letters(at)} is {name!r}" for at, name in names.items() if name != titles[at]]:
        yield f"named the columns whose heading is missing or repeated: {', '.join(renamed[:8])}"
    if grid.delimiter and not titles[last := max(names)]:
        longer = [row for row in region.body if grid.rows[row].count(SEPARATOR) >= last]
        if 0 < len(longer) < len(region.body):
            yield f"more fields than headings in {grid.quote(longer)}: is a {grid.delimiter!r} not in quotes?"
