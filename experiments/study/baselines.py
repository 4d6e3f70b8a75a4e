"""Other ways to answer with the same model. Their SQL goes through the source's read-only engine."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from evolve.answering.answer import Answer
from evolve.answers import is_empty, same_rows
from evolve.environment import Environment
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Meter, Task, complete, metered
from evolve.solver.policies.guided import ANSWER_OPENING
from evolve.solver.policies.read import read_prompt
from evolve.sources.dialects import quote
from evolve.sources.protocol import Cell, QueryError
from evolve.tools.results import preview
from evolve.tools.showing import essence
from toolstore.records import filled

_TRIES, _MAJORITY = 5, 3
_EXAMPLES = _PASSAGES = 3
_OPENING = "```sql\nSELECT"


@dataclass
class _Attempt:
    reply: str
    rows: list[list[Cell]] = field(default_factory=list)
    error: str = ""


class Baselines:
    def __init__(self, env: Environment, most_tokens: int) -> None:
        self.env, self.most_tokens = env, most_tokens

    def answer(self, baseline: str, question: str) -> Task[Answer]:
        method: Callable[[str, Meter], Task[tuple[list[list[Cell]], bool]]] = getattr(self, f"_{baseline}")
        meter = Meter()
        rows, sure = yield from metered(method(question, meter), meter)
        return answer_of(self.env, question, rows, sure, meter.tokens)

    @cached_property
    def schema(self) -> str:
        survey, lines = self.env.catalog.survey, []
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

    def _sql(self, question: str, _: Meter) -> Task[tuple[list[list[Cell]], bool]]:
        return (yield from self._attempt(self._prompt(question))).rows, True

    def _vote(self, question: str, meter: Meter) -> Task[tuple[list[list[Cell]], bool]]:
        """A try after an error is shown that error. It stops once a majority of the five agree."""
        attempts: list[_Attempt] = []

        def support(attempt: _Attempt) -> int:
            return sum(same_rows(attempt.rows, other.rows) for other in attempts)

        while len(attempts) < _TRIES and meter.tokens < self.most_tokens:
            turns = self._prompt(question)
            if attempts and (last := attempts[-1]).error:
                turns += (Message("assistant", last.reply), Message("user", f"Error: {last.error}\nFix it."))
            attempts.append((yield from self._attempt(turns, len(attempts))))
            if support(attempts[-1]) >= _MAJORITY:
                break
        best = max(attempts, key=support)
        return best.rows, support(best) >= _MAJORITY

    def _examples(self, question: str, _: Meter) -> Task[tuple[list[list[Cell]], bool]]:
        """Vanna's method: the nearest stored questions and their SQL, as earlier turns."""
        env, shown = self.env, list[Message]()
        hits = env.tools.nearest(env.catalog.embed([question])[0], 10 * _EXAMPLES, env.name)
        for tool in filter(None, map(env.tools.get, list(dict.fromkeys(h.name for h in hits))[:_EXAMPLES])):
            arguments = tool.examples[0].arguments if tool.examples else {}
            sql = essence(env.catalog, tool.code, tool.name, arguments)
            shown[:0] = [
                Message("user", filled(tool.description, arguments)),
                Message("assistant", f"```sql\n{sql};\n```"),
            ]
        system, asked = self._prompt(question)
        return (yield from self._attempt((system, *shown, asked))).rows, True

    def _passages(self, question: str, _: Meter) -> Task[tuple[list[list[Cell]], bool]]:
        """Retrieval and reading, with Evolve's own search and its prompt for reading."""
        found = self.env.catalog.source.answer("search", [question, _PASSAGES], {}).value
        turns = read_prompt(
            self.env.catalog.prompts, question, "\n\n".join(row[0] for row in reversed(found))
        )
        reply = yield from complete(Call("summarise", turns, ANSWER_OPENING, stop=("\n",)))
        return [[reply.text.removeprefix(ANSWER_OPENING.rstrip()).strip(' ."')]], True

    def _prompt(self, question: str) -> tuple[Message, ...]:
        dialect = self.env.catalog.survey.dialect
        task = f"Answer each question with one {dialect} query. Select only what is asked for."
        return Message("system", f"{self.schema}\n\n{task}"), Message("user", question)

    def _attempt(self, turns: tuple[Message, ...], sample: int = 0) -> Task[_Attempt]:
        call = Call("retry" if sample else "solve", turns, _OPENING, stop=(";", "```"), sample=sample)
        text = (yield from complete(call)).text
        sql = re.findall(r"(?s)```(?:\w+\n)?(.+?)(?:```|$)", text) or [text]
        reply = f"```sql\n{sql[-1].strip()}\n```"
        try:
            return _Attempt(reply, self.env.catalog.source.answer("sql", [sql[-1]], {}).value)
        except QueryError as error:
            return _Attempt(reply, error=str(error)[:200])


def answer_of(env: Environment, question: str, rows: list[list[Cell]], sure: bool, tokens: int) -> Answer:
    status = "unanswered" if is_empty(rows) else "answered" if sure else "unsure"
    return Answer(question=question, status=status, rows=rows, path="slow", tokens=tokens, source=env.name)
