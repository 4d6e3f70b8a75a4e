"""Runs the probes for traps over a source's columns, and keeps the views that pass their checks."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial

from evolve.errors import InputError
from evolve.knowledge.applying import PROBE, through
from evolve.knowledge.checking import check_among
from evolve.knowledge.traps.cells import Cells, Mend, is_nothing, some
from evolve.knowledge.traps.dates import mend_dates, settled_order
from evolve.knowledge.traps.lists import split_lists
from evolve.knowledge.traps.numbers import mend_numbers
from evolve.knowledge.traps.spellings import mend_spellings
from evolve.sources.database import MOST_VALUES, DatabaseSource
from evolve.sources.dialects import as_text, quote
from evolve.sources.engines.results import Limits
from evolve.sources.protocol import Cell, Column, QueryError, Table
from evolve.sources.survey.column_types import column_type
from evolve.store.forms import DerivedTable, Rewrite
from evolve.store.records import Note, key_of

_MOST_VALUES = 20_000
_READ_OF_MORE = 5_000
_LIMITS = Limits(seconds=60, rows=_MOST_VALUES + 1, bytes=32_000_000)
_OF_THE_FIRST_ROWS = f" That is of its first {_READ_OF_MORE:,} values."
_MOST_RECODED = 2_000
_SMALLEST_COUNTED_DATE = 20_000


class TrapFinder:
    """Looks at one source as it is stored. It only reads, and calls no model."""

    def __init__(
        self, name: str, source: DatabaseSource, is_settled: Callable[[str, str], bool] = lambda *_: False
    ) -> None:
        """`is_settled` says whether the owner has already said how a table's column is to be read."""
        self._name, self._source, self._is_settled = name, source.as_stored, is_settled
        self._survey = self._source.survey()
        self._dialect = self._survey.dialect
        joins = [(join, *pair) for join in self._survey.joins for pair in join.pairs()]
        self._targets = {(join.target_table, target) for join, _, target in joins}
        self._references = {(join.table, own): (join.target_table, target) for join, own, target in joins}
        self._taken = set(self._source.views.tables)
        # SQLite may hold a rare word in a column of any type, and has no server to spare.
        self._sampled = {} if self._dialect == "sqlite" else self._source.large_tables()

    def notes(self) -> Iterator[Note]:
        for table in self._survey.tables:
            if table.lender:
                continue
            yield from self._of_money(table)
            wanted = (column for column in table.columns if self._may_hold_a_trap(table, column))
            is_sampled = table.name in self._sampled
            read = self._glance if is_sampled else partial(self._read, self._source)
            columns = [cells for column in wanted if (cells := read(table, column))]
            orders = {settled_order(cells) for cells in columns} - {None}
            order = next(iter(orders)) if len(orders) == 1 else None
            for cells in columns:
                if not is_sampled or cells.complete:
                    yield from self._of_column(cells, order)
                elif self._is_suspect(cells, order) and (
                    whole := self._read(self._source, table, cells.column)
                ):
                    yield from self._of_column(whole, order)

    def _of_money(self, table: Table) -> Iterator[Note]:
        """PostgreSQL's money can be neither averaged nor compared with a number."""
        for column in table.columns:
            if self._is_money(table, column) and not self._is_settled(table.name, column.name):
                cells = Cells(table, column, self._dialect, Counter(), complete=False)
                form = Rewrite(table=table.name, column=column.name, sql=f"CAST({cells.name} AS NUMERIC)")
                yield self._note(
                    cells, "numbers", f"{cells.path} holds money, which is read as numbers.", form
                )

    def _is_money(self, table: Table, column: Column) -> bool:
        return (self._dialect, self._declared(table, column)) == ("postgres", "money")

    def _glance(self, table: Table, column: Column) -> Cells | None:
        """Enough of a large table's column to suspect a trap by. Only a suspect is then read whole."""
        if column.type != "text" and column_type(self._declared(table, column), []) == "text":
            return self._read(self._source, table, column)  # Numbers or dates are held as text.
        cells = self._read(self._source.on_sample(), table, column)
        counts = cells.counts if cells else Counter[Cell]()
        if column.type == "text" and column.distinct <= _MOST_VALUES:
            # The index of values needs these too, so a rare spelling is seen at no further cost.
            with suppress(QueryError):
                scale, values = table.rows // max(1, counts.total()), self._values(table.name, column.name)
                counts = Counter({value: 1 + scale * counts[value] for value in values})
        return Cells(table, column, self._dialect, counts, complete=False) if counts else None

    def _is_suspect(self, cells: Cells, order: bool | None) -> bool:
        place = (cells.table.name, cells.column.name)
        if place in self._targets or place in self._references:
            is_text = cells.column.type == "text" and place not in self._targets
            return is_text and any(mend_spellings(cells, self._values(*self._references[place])))
        if cells.column.type != "other" and (any(mend_dates(cells, order)) or any(mend_numbers(cells))):
            return True
        lists = split_lists(cells, self._declared(cells.table, cells.column), self._taken)
        return bool(lists) or (cells.column.type == "text" and any(mend_spellings(cells)))

    def _values(self, table: str, column: str) -> list[Cell]:
        return self._source.values(table, column, MOST_VALUES)

    def _may_hold_a_trap(self, table: Table, column: Column) -> bool:
        # A change to a key could break its joins.
        is_key = (table.name, column.name) in self._targets or column.name in table.primary_key
        if self._is_settled(table.name, column.name) or (is_key and column.type != "text"):
            return False
        if self._is_money(table, column):
            return False
        declared = self._declared(table, column).lower()
        if column.type == "other":
            return "json" in declared or declared.endswith("]")
        if column.type in ("integer", "real") and not column.stored_as_text:
            # SQLite may hold a placeholder in any column, which the survey counts as NULL.
            large = isinstance(column.high, int | float) and column.high >= _SMALLEST_COUNTED_DATE
            return large or (self._dialect == "sqlite" and column.nulls > 0) or table.rows > _READ_OF_MORE
        # PostgreSQL pads these with spaces, and ignores them itself.
        return column.type != "boolean" and declared != "character"

    def _of_column(self, cells: Cells, order: bool | None) -> Iterator[Note]:
        place = (cells.table.name, cells.column.name)
        if place in self._targets:
            return
        mends: list[Mend] = []
        is_garbled = self._dialect == "sqlite" and "\N{REPLACEMENT CHARACTER}" in str(cells.counts)
        if is_garbled and (recoded := self._of_bad_bytes(cells)):
            yield recoded
            return
        if place in self._references:
            if cells.column.type == "text":
                mends = list(mend_spellings(cells, self._values(*self._references[place])))
        elif cells.column.type != "other":
            mends = list(mend_dates(cells, order)) or list(mend_numbers(cells))
        if notes := [note for mend in mends if (note := self._checked(cells, mend, []))]:
            yield from notes
        elif lists := self._of_lists(cells):
            yield from lists
        elif (
            cells.column.type == "text"
            and place not in self._references
            and [place[1]] != cells.table.primary_key
        ):
            yield from filter(None, (self._checked(cells, mend, []) for mend in mend_spellings(cells)))

    def _of_bad_bytes(self, cells: Cells) -> Note | None:
        """Text that is not UTF-8 is shown with marks for its bad bytes, by which no filter would find it."""
        query = f"SELECT DISTINCT HEX({cells.name}) FROM {quote(cells.table.name, 'sqlite')}"
        with suppress(InputError, QueryError):
            rows = self._source.run(f"{query} WHERE TYPEOF({cells.name}) = 'text'", _LIMITS).value
            stored = {code: bytes.fromhex(code) for (code,) in rows}
            bad = {code: raw for code, raw in stored.items() if raw.decode(errors="ignore").encode() != raw}
            if 0 < len(bad) <= _MOST_RECODED:
                read = {code: raw.decode("cp1252", "backslashreplace") for code, raw in bad.items()}
                whens = " ".join(f"WHEN '{code}' THEN {cells.literal(text)}" for code, text in read.items())
                sql = f"CASE HEX({cells.name}) {whens} ELSE {cells.name} END"
                text = f"{cells.path} has text that is not UTF-8. "
                text += f"It is read as Windows-1252: {some([*read.values()])}."
                note = self._note(
                    cells,
                    "encoding",
                    text,
                    Rewrite(table=cells.table.name, column=cells.column.name, sql=sql),
                )
                note.evidence = check_among(self._source, [note], note)
                return note
        return None

    def _of_lists(self, cells: Cells) -> list[Note]:
        if not (items := split_lists(cells, self._declared(cells.table, cells.column), self._taken)):
            return []
        form = items.form
        text = f"{cells.path} holds lists. The table {form.name} has a row for each of their items."
        note = self._note(cells, "lists", text, form)
        try:
            note.evidence = check_among(self._source, [note], note)
            seen = through(self._source, [note])
            table = seen.survey().table(form.name)
        except (InputError, StopIteration):
            return []
        # MariaDB counts two spellings in one cell once.
        if items.rows and not 0.99 * items.rows <= table.rows <= items.rows:
            return []
        self._taken.add(form.name)
        listed = self._read(seen, table, table.columns[1])
        mends = mend_spellings(listed) if listed else ()
        return [note, *filter(None, (self._checked(listed, mend, [note]) for mend in mends if listed))]

    def _checked(self, cells: Cells, mend: Mend, earlier: list[Note]) -> Note | None:
        form = Rewrite(table=cells.table.name, column=cells.column.name, sql=mend.sql, unit=mend.unit)
        form.lossless = mend.trap in ("numbers", "dates") and not mend.doubt
        note = self._note(cells, f"{mend.trap}{'?' * bool(mend.doubt)}", mend.text, form)
        with suppress(InputError, QueryError, ValueError):
            if self._does_as_expected(through(self._source, earlier), cells, mend):
                doubt = mend.doubt + _OF_THE_FIRST_ROWS * bool(mend.doubt and not cells.complete)
                note.evidence = f"{doubt} {check_among(self._source, [*earlier, note], note)}".strip()
                note.status = "proposed" if mend.doubt else "holds"
                return note
        return None

    def _does_as_expected(self, source: DatabaseSource, cells: Cells, mend: Mend) -> bool:
        """Whether the SQL gives each value that was read what it should, and loses none of the others."""
        relation = quote(cells.table.name, self._dialect)
        rows = f"SELECT {cells.name} AS was, {mend.sql} AS becomes FROM {relation}"
        rows += f" WHERE {cells.name} IS NOT NULL"
        if cells.complete:
            queries = [
                f"SELECT MIN(was), MIN(becomes) FROM ({rows}) AS pairs GROUP BY {self._exactly('was')}"
            ]
        else:
            lost = f"SELECT DISTINCT was, becomes FROM ({rows}) AS pairs WHERE becomes IS NULL LIMIT 1000"
            queries = [f"{rows} LIMIT {_READ_OF_MORE}", lost]
        pairs = [pair for query in queries for pair in source.run(query, _LIMITS).value]
        return all(
            _same(becomes, wanted := mend.expected(was))
            and (wanted is not None or mend.doubt or is_nothing(was))
            for was, becomes in pairs
        )

    def _read(self, source: DatabaseSource, table: Table, column: Column) -> Cells | None:
        name, relation = quote(column.name, self._dialect), quote(table.name, self._dialect)
        value = name
        if column.type == "other" and self._dialect != "sqlite":
            value = as_text(
                f"to_json({name})" if self._declared(table, column).endswith("]") else name, self._dialect
            )
        rows = f"SELECT {value} AS cell FROM {relation} WHERE {name} IS NOT NULL"
        try:
            found = []
            if complete := column.distinct <= _MOST_VALUES:
                grouped = (
                    f"SELECT MIN(cell), COUNT(*) FROM ({rows}) AS cells GROUP BY {self._exactly('cell')}"
                )
                found = source.run(f"{grouped} LIMIT {_MOST_VALUES + 1}", _LIMITS).value
            if not (complete := complete and len(found) <= _MOST_VALUES):
                read = source.run(f"{rows} LIMIT {_READ_OF_MORE}", _LIMITS).value
                found = list(Counter(cell for (cell,) in read).items())
        except QueryError:  # It holds long texts, or values that cannot be compared.
            return None
        counts = Counter({cell: count for cell, count in found if cell is not None})
        return Cells(table, column, self._dialect, counts, complete) if counts else None

    def _exactly(self, name: str) -> str:
        """For grouping, where the column's collation might ignore letter case."""
        return {"sqlite": f"{name} COLLATE BINARY", "mysql": f"BINARY {name}"}.get(self._dialect, name)

    def _declared(self, table: Table, column: Column) -> str:
        declaration = self._source.views.tables.get(table.name)
        return declaration.columns[column.name] if declaration else ""

    def _note(self, cells: Cells, trap: str, text: str, form: Rewrite | DerivedTable) -> Note:
        key = key_of(self._name, "view", cells.path, trap)[:8]
        # Two readings of one trap have one title, so that accepting one settles the other.
        title = f"{trap.partition(',')[0].rstrip('?').capitalize()} in {cells.path}"
        return Note(id=key, source=self._name, kind="view", text=text, title=title, author=PROBE, form=form)


def _same(got: Cell, wanted: Cell) -> bool:
    if isinstance(got, int | float) and isinstance(wanted, int | float):
        return math.isclose(got, wanted, rel_tol=1e-12)
    if got != wanted and isinstance(got, str) and isinstance(wanted, str):
        return datetime.fromisoformat(got) == datetime.fromisoformat(wanted)
    return got == wanted
