"""Applies the repairs to a query, and has the engine check the outcome."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import sqlglot

from evolve.catalog import Catalog
from evolve.query.filling import filled_in
from evolve.query.lookups import Lookups
from evolve.query.repairs import arithmetic, keys, names, outputs, values
from evolve.query.repairs.case import Case
from evolve.query.schema import Schema
from evolve.query.ways import Ways
from evolve.sources.protocol import QueryError
from evolve.tools.queries import ParsedQuery

_DIALECTS = ("postgres", "mysql", "sqlite", "duckdb", "tsql")


@dataclass(frozen=True)
class Repaired:
    text: str
    repairs: tuple[str, ...] = ()
    """The kinds of repair that changed it."""


class Repairer:
    """Repairs queries on one source."""

    kinds: Collection[str] = (
        "dialect", "names", "keys", "joins", "values", "periods", "groups", "division", "nulls", "columns",
        "counts", "repeats", "yes or no", "copies",
    )  # fmt: skip
    """Those that are made. An ablation leaves some out."""

    def __init__(self, catalog: Catalog, schema: Schema, lookups: Lookups) -> None:
        self._catalog, self._schema, self._lookups = catalog, schema, lookups
        self.ways = Ways(schema)
        self._steps: list[tuple[str, Callable[[Case], None]]] = [
            ("names", names.respell_names),
            ("names", names.name_tables_once),
            ("counts", outputs.count_what_is_asked),
            ("counts", outputs.take_share_of_whole),
            ("keys", keys.match_keys),
            ("keys", keys.look_up_guessed_keys),
            ("keys", keys.follow_named_keys),
            ("joins", self._fill_joins),
            ("values", values.respell_values),
            # A value may have moved to a table that the query lacks.
            ("joins", self._fill_joins),
            ("names", names.qualify_shared_keys),
            ("periods", values.cover_whole_periods),
            ("groups", arithmetic.complete_groups),
            ("groups", arithmetic.rank_groups_by_total),
            ("groups", arithmetic.rank_top_few),
            ("division", arithmetic.divide_exactly),
            ("nulls", arithmetic.sort_missing_last),
            ("columns", outputs.drop_ranking_column),
            ("columns", outputs.label_groups),
            ("repeats", outputs.list_names_once),
            ("yes or no", outputs.answer_yes_or_no),
        ]

    def repair(self, sql: str, question: str) -> Repaired:
        """The first repaired reading that the engine accepts. If there is none, the query as it was."""
        for reading in self._readings(sql):
            query = ParsedQuery(reading.text, self._catalog.survey)
            if not query.is_parsed:
                continue
            case = Case(query, question, self._catalog, self._schema, self._lookups)
            made, text, before = list(reading.repairs), reading.text, query.sql()
            for kind, step in (each for each in self._steps if each[0] in self.kinds):
                step(case)
                if (after := query.sql()) != before:
                    made, text, before = [*made, kind], after, after
            # Writing a query out again can itself mend a slip of dialect.
            for each in dict.fromkeys([text, before if "dialect" in self.kinds else text]):
                if self._compiles(each):
                    return Repaired(each, tuple(dict.fromkeys(made + ["dialect"] * (each != text))))
        return Repaired(sql)

    def _readings(self, sql: str) -> Iterator[Repaired]:
        """The query as it is, with its names in quotes, and then translated from each other dialect."""
        yield Repaired(sql)
        if "names" in self.kinds and (quoted := names.with_quotes(sql, self._schema)) != sql:
            yield Repaired(sql := quoted, ("names",))
        seen = {sql}
        for dialect in _DIALECTS if "dialect" in self.kinds else ():
            with suppress(sqlglot.errors.SqlglotError, RecursionError, ValueError):
                (text,) = sqlglot.transpile(sql, read=dialect, write=self._schema.dialect)
                if text not in seen:
                    seen.add(text)
                    yield Repaired(text, ("dialect",))

    def _fill_joins(self, case: Case) -> None:
        survey = self._catalog.survey
        case.query.tree = ParsedQuery(
            filled_in(case.query.sql(), survey, self._lookups, self.ways), survey
        ).tree

    def _compiles(self, sql: str) -> bool:
        """The engine checks the query's names and types, and reads no row."""
        try:
            self._catalog.source.answer(
                "sql", [f"WITH checked AS ({sql}\n) SELECT 1 FROM checked LIMIT 0"], {}
            )
        except QueryError:
            return False
        return True
