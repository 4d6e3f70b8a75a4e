"""Other ways to answer with the same model. Their SQL goes through the source's read-only engine."""

from functools import cached_property

from evolve.answering.answer import Answer, ToolCall
from evolve.answers import is_empty
from evolve.environment import Environment
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Task, complete
from evolve.prompts.code_blocks import SQL_OPENING, fenced
from evolve.query.lookups import find_lookups
from evolve.query.repairs.repairer import Repairer
from evolve.query.schema import Schema
from evolve.sources.dialects import quote
from evolve.sources.protocol import QueryError
from evolve.tools.results import preview
from evolve.tools.showing import essence
from experiments.study.design import Arm
from toolstore.records import filled

_EXAMPLES = 3
_ROOM = 96
_ENGINES = {"sqlite": "SQLite", "duckdb": "DuckDB"}


class Baseline:
    """One prompt, one query. It has the tables' definitions and a row of each."""

    def __init__(self, env: Environment, arm: Arm) -> None:
        self._env, self._arm, self._catalog = env, arm, env.catalog

    def answer(self, question: str) -> Task[Answer]:
        task = f"Answer each question with one {_ENGINES[self._catalog.survey.dialect]} query, on one line."
        system = Message("system", f"{self._schema}\n\n{task} Select only what is asked for.")
        examples = self._examples(question) if self._arm.baseline == "vanna" else []
        turns = (system, *examples, Message("user", question))
        reply = yield from complete(
            Call("solve", turns, f"{SQL_OPENING}\nSELECT", stop=(";\n", "```"), room=_ROOM)
        )
        sql = (fenced(reply.text) or [(0, reply.text)])[-1][1].removesuffix(";")
        sql = self._repairer.repair(sql, question).text if self._arm.repairs else sql
        answer = Answer(question=question, path="slow", tokens=reply.computed_tokens, source=self._env.name)
        answer.calls = [ToolCall(tool="sql", arguments={}, code=sql)]
        try:
            answer.rows = self._catalog.source.answer("sql", [sql], {}).value
        except QueryError as error:
            answer.doubts = [str(error)]
        answer.status = "unanswered" if is_empty(answer.rows) else "answered"
        return answer

    @cached_property
    def _schema(self) -> str:
        survey, lines = self._catalog.survey, []
        for table in survey.tables:
            targets = {
                j.column: f" REFERENCES {j.target_table}({j.target_column})"
                for j in survey.joins
                if j.table == table.name and not j.also
            }
            columns = (
                f"{quote(c.name, survey.dialect)} {c.type}{targets.get(c.name, '')}" for c in table.columns
            )
            lines.append(f"CREATE TABLE {quote(table.name, survey.dialect)} ({', '.join(columns)});")
            lines += [f"-- {preview([row], characters=200)[1:-1]}" for row in table.sample[:1]]
        return "\n".join(lines)

    @cached_property
    def _repairer(self) -> Repairer:
        schema = Schema(self._catalog)
        return Repairer(self._catalog, schema, find_lookups(schema))

    def _examples(self, question: str) -> list[Message]:
        """Vanna's method: the nearest stored questions and their SQL, as earlier turns.

        A strong model's examples are not mixed with built-in ones, which would crowd them out.
        """
        env, shown = self._env, list[Message]()
        hits = env.tools.nearest(self._catalog.embed([question])[0], 10_000, env.name)
        for tool in filter(None, map(env.tools.get, dict.fromkeys(hit.name for hit in hits))):
            if tool.retired or (tool.made_by == "builtin" and self._arm.explorer == "strong"):
                continue
            arguments = tool.with_defaults(tool.examples[0].arguments if tool.examples else {})
            sql = essence(self._catalog, tool.code, tool.name, arguments)
            asked = Message("user", filled(tool.description, arguments))
            shown[:0] = [asked, Message("assistant", f"{SQL_OPENING}\n{sql}\n```")]
            if len(shown) == 2 * _EXAMPLES:
                break
        return shown
