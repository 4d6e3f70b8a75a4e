"""The policy for a small model on tables."""

import re
from collections.abc import Sequence
from functools import cached_property

from evolve.models.protocol import Message
from evolve.models.tasks import Call, Role, Task
from evolve.prompts.code_blocks import SQL_OPENING, fenced
from evolve.prompts.steps import WRITE
from evolve.query.repairs.repairer import Repaired, Repairer
from evolve.query.shortening import shortened
from evolve.settings import SolverSettings
from evolve.solver.actions import Candidate, Effect
from evolve.solver.copying import without_copied_tests
from evolve.solver.overview import literal
from evolve.solver.policies.guided import ANSWER_OPENING, GUIDED_TRUST, SingleStepPolicy
from evolve.solver.policies.policy import Limits, Prompt, Turn
from evolve.store.records import Node
from evolve.tools.programs import with_queries

_ONE_CORRECTION = {"width": 1, "depth": 2, "siblings": False, "debug": False, "reflect": False}
_ROOM_FOR_JOINS = 96
_LONGEST_VALUE = 200
_MONTH_OF_D = {
    "sqlite": "strftime('%Y-%m', d)",
    "duckdb": "strftime(d, '%Y-%m')",
    "postgres": "to_char(d, 'YYYY-MM')",
    "mysql": "DATE_FORMAT(d, '%Y-%m')",
}


class QueryPolicy(SingleStepPolicy):
    """The model sees the nearest checked queries, and writes one. That is repaired, and gives the answer.

    No pattern holds it to real names. One that did would turn a slip into a wrong query that runs.
    """

    name = "query"
    limits = Limits(steps=3, tools=3, samples=1, rows_shown=5, trust=GUIDED_TRUST)

    def settings(self, witnessed: bool) -> SolverSettings:
        """Most wrong queries show no fault without a witness, so a deeper search would gain nothing."""
        settings = self.materials.settings
        chosen = settings.model_fields_set & _ONE_CORRECTION.keys()
        return settings if witnessed or chosen else settings.model_copy(update=_ONE_CORRECTION)

    def prompt(self, question: str, without: str, voter: int, remark: str = "") -> Task[Prompt]:
        examples = self.materials.retrieval.examples(question, without, self.tool_count, self.shortened)
        system = self._system(question, [(each.tool, each.arguments) for each in examples], "code")
        plan, tools = "", [each.tool for each in examples]
        if self.materials.settings.plan != "none":
            plan = yield from self._plan(question, [(tool, {}) for tool in tools], system, voter)
        notes, procedure = self._notes(question), self.materials.notebook.procedure(question)
        told = [*self._owners_words(question), *(note.text for note in notes), remark, plan]
        asked = self.prompts.text(
            "solver.query.user",
            examples=examples[::-1],
            notes=filter(None, [*told, *self._tips(question), self.dates(question)]),
            procedure=procedure,
            values=[(literal(value, _LONGEST_VALUE), places) for value, places in self._values(question, [])],
            question=question,
        )
        nearness = max((each.nearness for each in examples), default=0.0)
        return Prompt((system, Message("user", asked)), "", tools, plan, procedure, notes, nearness)

    def next_call(self, turn: Turn) -> Call:
        messages, sample, voter = turn.messages(), turn.sample, turn.voter
        if turn.move == "finish":
            return Call("summarise", messages, ANSWER_OPENING, stop=("\n",), sample=sample, voter=voter)
        may_start_otherwise = f"{SQL_OPENING}\nWITH" in turn.prompt.messages[-1].content
        opening = SQL_OPENING if may_start_otherwise else f"{SQL_OPENING}\nSELECT"
        return Call(
            turn.role,
            messages,
            opening,
            stop=(";\n", "```"),
            sample=sample,
            voter=voter,
            room=_ROOM_FOR_JOINS,
        )

    def repair(self, question: str, prompt: Prompt, node: Node) -> tuple[str, ...]:
        if not (node.step and node.step.action == WRITE):
            return ()
        made: list[Repaired] = []

        def repaired(sql: str) -> str:
            made.append(self._without_copies(self.repairer.repair(sql, question), question, prompt))
            return made[-1].text

        node.step.arguments["code"] = with_queries(str(node.step.arguments["code"]), repaired)
        if len(made) == 1:
            node.reply = f"{SQL_OPENING}\n{made[0].text}\n```"
        return tuple(kind for each in made for kind in each.repairs)

    def completed(self, code: str) -> str:
        """A probe's code, with the repairs that need no question."""
        return with_queries(code, lambda sql: self.repairer.repair(sql, "").text)

    def candidate(self, effect: Effect) -> Candidate | None:
        return Candidate.of(effect) if effect.result.found else None

    def probe_call(self, role: Role, messages: Sequence[Message], sample: int) -> Call:
        """Left free, a small model asks five things at once, and spends tokens on indenting."""
        lead = self.prompts["explorer.explore.lead"]
        pattern = rf"[^\n`?？,，]{{6,110}}[?？]\n{SQL_OPENING}\n(SELECT|WITH) [^`;\n]+;\n```"
        return Call(role, tuple(messages), lead, pattern, sample=sample, voter=sample)

    @cached_property
    def repairer(self) -> Repairer:
        overview = self.materials.overview
        return Repairer(self.catalog, overview.schema, overview.lookups)

    def _without_copies(self, repaired: Repaired, question: str, prompt: Prompt) -> Repaired:
        if not (prompt.tools and "copies" in self.repairer.kinds):
            return repaired
        shown = (self.repairer.repair(sql, "").text for _, sql in fenced(prompt.messages[-1].content))
        facts = (note.text for note in self.materials.notebook.standing() if note.author == "user")
        procedure = prompt.procedure.text if prompt.procedure else ""
        told = " ".join([*self._owners_words(question), *facts, procedure])
        text = without_copied_tests(
            self.catalog, self.materials.retrieval.matcher, repaired.text, question, shown, told
        )
        return repaired if text == repaired.text else Repaired(text, (*repaired.repairs, "copies"))

    def shortened(self, sql: str) -> str:
        return shortened(sql, self.catalog.survey, self.materials.overview.lookups, self.repairer.ways)

    def _tips(self, question: str) -> list[str]:
        """How to write the kinds of query that a small model seldom finds by itself."""
        is_dated = any(column.type in ("date", "datetime") for column in self.catalog.columns.values())
        return [
            self.prompts.text(f"solver.query.tips.{kind}", month=_MONTH_OF_D[self.catalog.survey.dialect])
            for kind in self.prompts["solver.query.tips"]
            if re.search(self.prompts[f"solver.asks.{kind}"], question, re.IGNORECASE)
            and (is_dated or kind != "months")
        ]
