"""Tells a model about a source, and holds a weak one to code that fits it."""

import re
from collections.abc import Sequence
from functools import cached_property

from evolve.models.gateway import Gateway
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Role
from evolve.models.trained import trained
from evolve.notebook import Notebook
from evolve.prompts.templates import SOLVER, Template
from evolve.sources.dialects import quote
from evolve.sources.protocol import Table
from evolve.tools.programs import identifier
from evolve.tools.results import preview
from evolve.workbench import Workbench
from toolstore.embedding import Vectors

_OPENING = '```python\ndef answer(data):\n    return data.sql("""SELECT'
_BETWEEN_WORDS = "[ (),*=<>!+/|-]+"
_ALIAS = "[A-Za-z][0-9]?|amounts"
_LITERAL = r"""[0-9]+(\.[0-9]+)?|'[^'"\\\n]*'"""
_DIALECTS = {"sqlite": "SQLite", "duckdb": "DuckDB", "postgres": "PostgreSQL", "mysql": "MariaDB"}
_OWN_API = ("graph", "web", "functions")
_LONGEST_DOCUMENTATION = 16_000
_KEYWORDS = """
    SELECT DISTINCT FROM WHERE JOIN LEFT INNER ON AS AND OR NOT IN EXISTS IS NULL LIKE BETWEEN GROUP ORDER BY
    HAVING ASC DESC LIMIT UNION INTERSECT EXCEPT COUNT SUM AVG MIN MAX CAST REAL INTEGER TEXT CASE WHEN THEN
    ELSE END GLOB ROUND LOWER SUBSTR NULLIF TRY_CAST DOUBLE strftime count sum avg min max
"""
_STATISTICS = {
    "duckdb": "MEDIAN STDDEV STDDEV_POP CORR SKEWNESS ABS",
    "postgres": "STDDEV STDDEV_POP CORR ABS",
}


class Briefing:
    def __init__(self, bench: Workbench, gateway: Gateway) -> None:
        self._bench = bench
        self._gateway = gateway
        self.notebook = Notebook(bench)
        survey = bench.catalog.survey
        offered = {survey.kind: survey.kind in _OWN_API, "sql": survey.dialect, "text": survey.documents}
        methods = [bench.catalog.prompts[f"source.api.{kind}"] for kind, has in offered.items() if has]
        self.api = bench.catalog.prompts.text("source.api.whole", methods=methods)

    def template(self, voter: int) -> Template | None:
        return self._bench.template(self._bench.settings.solver.template or self._taught(voter) or SOLVER)

    def _taught(self, voter: int) -> str:
        note = trained(self._gateway.model(voter).name)
        return note.template if note else ""

    def is_guided(self, voter: int) -> bool:
        settings = self._bench.settings.solver
        return (
            self._gateway.model(voter).steerable
            and (settings.guided or self._gateway.model(voter).needs_guidance)
            and (settings.guided or not self._taught(voter))
            and self.template(voter) is None
            and settings.format == "code"
            and settings.guided is not False
        )

    def is_steered(self, voter: int, question: str) -> bool:
        """Whether a guided model must call stored tools, step by step, as there is no query to write."""
        survey = self._bench.catalog.survey
        errand = bool(survey.forms) and not question.endswith(("?", "？"))
        return self.is_guided(voter) and (errand or bool(survey.functions))

    def text(self, subject: str, guided: bool, reads: Sequence[str] = ()) -> str:
        """The whole source, so that prompts share it; of a large one, the tables nearest to the subject."""
        survey = self._bench.catalog.survey
        tables = self._tables(subject, reads, most_columns=100 if guided else 600)
        hidden = [table.name for table in survey.tables if table not in tables]
        facts = [
            note.text
            for note in self.notebook.standing()
            if note.author == "user"
            or not any(re.search(rf"\b{re.escape(name)}\b", note.text) for name in hidden)
        ]
        return self._bench.catalog.prompts.text(
            "source.briefing",
            dialect=_DIALECTS.get(survey.dialect),
            tables=[
                self._shown(t, guided)
                for t in tables
                if survey.dialect and (self._bench.catalog.speaks_sql or not guided)
            ],
            functions=[] if guided else survey.functions,
            documentation="" if guided else survey.documentation[:_LONGEST_DOCUMENTATION],
            titles=[
                document.title
                for document in survey.documents[: 5 * self._bench.catalog.is_text if guided else 200]
            ],
            facts=facts,
        )

    def sql_call(
        self, role: Role, messages: Sequence[Message], voter: int, sample: int, lead: str = ""
    ) -> Call:
        """The reply can only be a function with one query over real names, after a line if `lead`."""
        pattern = rf"[^\n`]+\n{literally(_OPENING)}{self._query}" if lead else self._query
        return Call(role, tuple(messages), lead or _OPENING, pattern, sample=sample, voter=voter)

    @cached_property
    def _query(self) -> str:
        survey = self._bench.catalog.survey
        tables = {quote(table.name, survey.dialect) for table in survey.tables}
        columns = {quote(column.name, survey.dialect) for column in self._bench.catalog.columns.values()}
        # Only a column follows a dot. Else a model that misspells one chains names without end.
        owner = f"(({_any_of(tables)}|{_ALIAS})\\.)?"
        quoted = {name for name in tables | columns if '"' in name}
        keywords = f"{_KEYWORDS} {_STATISTICS.get(survey.dialect, '')}".split()
        plain = _any_of({*keywords, *tables} - quoted)
        word = f"{plain}|{_ALIAS}|{_LITERAL}|{owner}({_any_of({'*', 'amount', *columns} - quoted)})"
        query = f"({_BETWEEN_WORDS}({word}))+[ )*]*"
        if quoted:
            # A last name must not run into the closing quotes. Any other word may, or the model rambles on.
            name = f"{owner}({_any_of(quoted)})"
            query = f"({_BETWEEN_WORDS}({word}|{name}))*{_BETWEEN_WORDS}(({word})[ )*]*|{name}[ )*]+)"
        return query + r';?"""\)\n```'

    def _shown(self, table: Table, guided: bool) -> dict[str, object]:
        dialect = self._bench.catalog.survey.dialect
        columns = [quote(c.name, dialect) + ("" if guided else f" {c.type}") for c in table.columns]
        rows = [
            [cell[: 24 if guided else 80] if isinstance(cell, str) else cell for cell in row]
            for row in table.sample
        ]
        sample = [preview([row])[1:-1] for row in rows[: 1 if guided else 3]]
        return {"name": quote(table.name, dialect), "columns": columns, "sample": sample}

    def _tables(self, subject: str, reads: Sequence[str], most_columns: int) -> list[Table]:
        tables = self._bench.catalog.survey.tables
        if sum(len(table.columns) for table in tables) <= most_columns:
            return tables
        nearness = self._table_vectors @ self._bench.catalog.embed([subject])[0]
        chosen: list[int] = []
        for index in sorted(range(len(tables)), key=lambda i: (tables[i].name not in reads, -nearness[i])):
            most_columns -= len(tables[index].columns)
            if chosen and most_columns < 0:
                break
            chosen.append(index)
        return [tables[index] for index in sorted(chosen)]

    @cached_property
    def _table_vectors(self) -> Vectors:
        tables = self._bench.catalog.survey.tables
        return self._bench.catalog.embed([" ".join([t.name, *(c.name for c in t.columns)]) for t in tables])


def text_tool(bench: Workbench, job: str) -> str:
    """The name of the source's built-in `search` or `extract`."""
    return identifier(f"{job} {bench.name}", ())


def literally(text: str) -> str:
    """As a pattern for a reply."""
    return re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", text).replace("\n", r"\n")


def _any_of(names: set[str]) -> str:
    return "|".join(map(literally, sorted(names)))
