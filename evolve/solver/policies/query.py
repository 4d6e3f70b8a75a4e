"""The policy for a small model on tables."""

from collections.abc import Sequence
from functools import cached_property

from evolve.models.protocol import Message
from evolve.models.tasks import Call, Role
from evolve.query.filling import filled_in
from evolve.query.ways import Ways
from evolve.settings import SolverSettings
from evolve.solver.actions import Candidate, Effect
from evolve.solver.policies.guided import ANSWER_OPENING, SingleStepPolicy, any_of, literally
from evolve.solver.policies.policy import Turn
from evolve.solver.retrieval import Shown
from evolve.sources.dialects import quote
from evolve.tools.programs import with_queries

_OPENING = '```python\ndef answer(data):\n    return data.sql("""SELECT'
_BETWEEN_WORDS = "[ (),*=<>!+/|-]+"
_ALIAS = "[A-Za-z][0-9]?|amounts"
_LITERAL = r"""[0-9]+(\.[0-9]+)?|'[^'"\\\n]*'"""
_KEYWORDS = """
    SELECT DISTINCT FROM WHERE JOIN LEFT INNER ON AS AND OR NOT IN EXISTS IS NULL LIKE BETWEEN GROUP ORDER BY
    HAVING ASC DESC LIMIT UNION INTERSECT EXCEPT COUNT SUM AVG MIN MAX CAST REAL INTEGER TEXT CASE WHEN THEN
    ELSE END GLOB ROUND LOWER SUBSTR NULLIF TRY_CAST DOUBLE strftime count sum avg min max
"""
_STATISTICS = {
    "duckdb": "MEDIAN STDDEV STDDEV_POP CORR SKEWNESS ABS",
    "postgres": "STDDEV STDDEV_POP CORR ABS",
}
_PLAIN_RETRIES = {"width": 4, "depth": 1, "siblings": False, "debug": False, "reflect": False}


class QueryPolicy(SingleStepPolicy):
    """The model writes one query over the source's real names, and its result is the answer."""

    name = "query"

    def settings(self, witnessed: bool) -> SolverSettings:
        """Most wrong queries show no fault without a witness, so a deeper search would gain nothing."""
        settings = self.materials.settings
        chosen = settings.model_fields_set & _PLAIN_RETRIES.keys()
        return settings if witnessed or chosen else settings.model_copy(update=_PLAIN_RETRIES)

    def tools(self, queries: list[str], without: str) -> Shown:
        """A small model copies a near miss word for word, so it is shown none."""
        return self.materials.retrieval.parts(queries, without, self.tool_count)

    def next_call(self, turn: Turn) -> Call:
        messages, sample, voter = turn.messages(), turn.sample, turn.voter
        if turn.move == "finish":
            return Call("summarise", messages, ANSWER_OPENING, stop=("\n",), sample=sample, voter=voter)
        return Call(turn.role, messages, _OPENING, self._query, sample=sample, voter=voter)

    def completed(self, code: str) -> str:
        """A small model mostly fails on joins, so those that it leaves out are filled in."""
        survey, lookups = self.catalog.survey, self.materials.overview.lookups
        return with_queries(code, lambda sql: filled_in(sql, survey, lookups, self.ways))

    def candidate(self, effect: Effect) -> Candidate | None:
        return Candidate.of(effect) if effect.result.found else None

    def probe_call(self, role: Role, messages: Sequence[Message], sample: int) -> Call:
        pattern = rf"[^\n`]+\n{literally(_OPENING)}{self._query}"
        lead = self.prompts["explorer.explore.lead"]
        return Call(role, tuple(messages), lead, pattern, sample=sample, voter=sample)

    @cached_property
    def ways(self) -> Ways:
        return Ways(self.materials.overview.schema)

    @cached_property
    def _query(self) -> str:
        """A pattern for the rest of a query that uses only real names, and for the end of its code."""
        survey = self.catalog.survey
        tables = {quote(table.name, survey.dialect) for table in survey.tables}
        columns = {quote(column.name, survey.dialect) for column in self.catalog.columns.values()}
        columns |= {each.name for lookups in self.materials.overview.lookups.values() for each in lookups}
        # Only a column follows a dot. Else a model that misspells one chains names without end.
        owner = f"(({_one_of(tables)}|{_ALIAS})\\.)?"
        quoted = {name for name in tables | columns if '"' in name}
        keywords = f"{_KEYWORDS} {_STATISTICS.get(survey.dialect, '')}".split()
        plain = _one_of({*keywords, *tables} - quoted)
        word = f"{plain}|{_ALIAS}|{_LITERAL}|{owner}({_one_of({'*', 'amount', *columns} - quoted)})"
        query = f"({_BETWEEN_WORDS}({word}))+[ )*]*"
        if quoted:
            # A last name must not run into the closing quotes. Any other word may, or the model rambles on.
            name = f"{owner}({_one_of(quoted)})"
            query = f"({_BETWEEN_WORDS}({word}|{name}))*{_BETWEEN_WORDS}(({word})[ )*]*|{name}[ )*]+)"
        return query + r';?"""\)\n```'


def _one_of(names: set[str]) -> str:
    return any_of(sorted(names))
