"""Runs tools for the tool store: on the source as it is, and on views of it that expose an accident."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from evolve.sources.dialects import quote
from evolve.sources.protocol import Column, QueryError, Survey, Table
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result
from evolve.tools.runner import Runner
from evolve.tools.trials import Trials
from toolstore import Harness, Tool, ToolError
from toolstore.harness import Run
from toolstore.records import Arguments, Rows

_TRIALS = 12
_MOST_ROWS = 5_000
_RESULTS_REMEMBERED = 2_000
# Where each subset starts, and its size, as shares of a table. The last is a single row.
_SUBSETS = ((0.0, 0.5), (0.5, 0.5), (0.3, 0.3), (0.0, 0.0))
# A quantity in each copy of a row. The last turns sums negative, so they no longer rank as counts do.
_ECHOES = ("{0}", "{0} + {1}", "-3 * ({0} + {1})")
_EVERY_COLUMN = re.compile(r"(select|distinct|[.,])\s*\*|\bnatural\b")
_OTHER_THAN_SQL = re.compile(r"\bdata\.(?!sql\b|frame\b|call\b)\w+\(")


class SourceHarness(Harness):
    """It remembers results, so make a new one for each job."""

    def __init__(self, runner: Runner, trials: Trials) -> None:
        self.runner = runner
        self._trials = trials
        self._results: dict[tuple[str, str, str], Result] = {}

    def run(self, tool: Tool, arguments: Arguments) -> Rows:
        return _rows(self.result(tool, arguments))

    def result(self, tool: Tool, arguments: Arguments) -> Result:
        """Run the tool's own code. A merged tool is not forwarded to its survivor."""
        if len(self._results) > _RESULTS_REMEMBERED:
            self._results.clear()
        if (key := (tool.name, tool.code, repr(arguments))) not in self._results:
            self._results[key] = self.runner.run(tool.code, tool.name, arguments)
        return self._results[key]

    def on_sample(self, tool: Tool) -> Run | None:
        if (runner := self.runner.for_trials(*tool.reads)) is self.runner:
            return None
        return lambda tried, given: _rows(runner.run(tried.code, tried.name, given))

    def trials(self, tool: Tool) -> Sequence[Arguments]:
        # Tools that take the same columns get the same values, so that comparisons share their runs.
        seed = " ".join(parameter.column for parameter in tool.parameters)
        return list(self._trials.arguments(tool.parameters, seed, _TRIALS))

    def missing(self, tool: Tool) -> Sequence[str]:
        return self.runner.catalog.missing(tool)

    def subsets(self) -> Sequence[Run]:
        return [self._over(partial(_subset, *each)) for each in _SUBSETS if self.runner.catalog.kind.tables]

    def echoed(self) -> Run | None:
        return self._over(self._with_echo) if self.runner.catalog.kind.tables else None

    def with_nulls(self, tool: Tool, other: Tool) -> Sequence[tuple[Run, Run]]:
        """Each column is nulled in every row, and then in a copy of every row, so that it has both."""
        catalog, views = self.runner.catalog, list[tuple[Run, Run]]()
        as_it_is = self._over(lambda _, name: f"SELECT * FROM {name}")
        tested = {parameter.column for parameter in (*tool.parameters, *other.parameters)}
        only_queries = catalog.kind.tables and not _OTHER_THAN_SQL.search(tool.code + other.code)
        read = _nullable(catalog.survey, tool, other) if only_queries else {}
        for table, columns in read.items():
            doubled = self._nulling({table: []}, in_copies=True)
            for column in columns:
                views.append((as_it_is, self._nulling({table: [column]})))
                views.append((doubled, self._nulling({table: [column]}, in_copies=True)))
        # `a = b` and `a IS b` differ only where both are null.
        untested = {table: [c for c in read[table] if f"{table}.{c}" not in tested] for table in read}
        if sum(map(len, untested.values())) > 1:
            views.append((as_it_is, self._nulling(untested)))
        return views

    def _nulling(self, nulled: dict[str, list[str]], in_copies: bool = False) -> Run:
        def rows_of(table: Table, name: str) -> str:
            if table.name not in nulled:
                return f"SELECT * FROM {name}"
            quoted = {c.name: quote(c.name, self.runner.catalog.survey.dialect) for c in table.columns}
            # A bare NULL would lose the column's type.
            cells = (
                f"CASE WHEN 1 = 0 THEN {cell} END AS {cell}" if column in nulled[table.name] else cell
                for column, cell in quoted.items()
            )
            originals = f"SELECT {', '.join(quoted.values())} FROM {name} UNION ALL " if in_copies else ""
            return f"{originals}SELECT {', '.join(cells)} FROM {name}"

        return self._over(rows_of)

    def _with_echo(self, table: Table, name: str) -> str:
        def copy(quantity: str) -> str:
            cells = (
                (quantity if _is_quantity(column) else "{0}").format(
                    quote(column.name, self.runner.catalog.survey.dialect), place
                )
                for place, column in enumerate(table.columns, 1)
            )
            return f"SELECT {', '.join(cells)} FROM ({_subset(0.0, 1.0, table, name)}) AS today"

        return " UNION ALL ".join(map(copy, _ECHOES))

    def _over(self, rows_of: Callable[[Table, str], str]) -> Run:
        def rewritten(sql: str) -> str:
            if not (query := ParsedQuery(sql, self.runner.catalog.survey)).is_parsed:
                raise QueryError("the query cannot be tried on other data")
            return query.over(rows_of)

        def run(tool: Tool, given: Arguments) -> Rows:
            return _rows(self.runner.for_trials(*tool.reads).run(tool.code, tool.name, given, view=rewritten))

        return run


def _nullable(survey: Survey, *tools: Tool) -> dict[str, list[str]]:
    """By table, the columns that the tools may read, but for primary keys."""
    reads = {name for tool in tools for name in tool.reads}
    code = "\n".join(tool.code for tool in tools).lower()
    # `reads` lacks what a query takes by `*`, joins by USING, or reads only for other arguments.
    return {
        table.name: [
            column.name
            for column in table.columns
            if column.name not in table.primary_key
            and (
                f"{table.name}.{column.name}" in reads
                or _EVERY_COLUMN.search(code)
                or re.search(rf"\b{re.escape(column.name.lower())}\b", code)
            )
        ]
        for table in survey.tables
        if table.name in reads
    }


def _is_quantity(column: Column) -> bool:
    """Ones that never vary count too: their sum passes for a count."""
    numeric = column.type in ("integer", "real") and not column.stored_as_text
    return numeric and column.role in ("measure", "constant")


def _subset(start: float, share: float, table: Table, name: str) -> str:
    count = min(_MOST_ROWS, max(1, round(share * table.rows)))
    return f"SELECT * FROM {name} ORDER BY 1 LIMIT {count} OFFSET {min(_MOST_ROWS, int(start * table.rows))}"


def _rows(result: Result) -> Rows:
    if result.error:
        raise ToolError(result.error)
    return result.rows
