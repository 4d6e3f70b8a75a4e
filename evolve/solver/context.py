"""What the solver is shown for a question: notes, values, a plan and retrieved tools. Never the witness."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from evolve.briefing import Briefing, text_tool
from evolve.linking.values import longest
from evolve.linking.words import spoken
from evolve.matching.matcher import Matcher
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Task, complete
from evolve.prompts import Prompts
from evolve.prompts.steps import GIVE_UP, WRITE, FormatName
from evolve.prompts.templates import Template, format_instructions
from evolve.store.records import Note
from evolve.tools.programs import signature
from evolve.tools.showing import essence
from evolve.workbench import Workbench
from toolstore import Parameter, Tool
from toolstore.records import filled
from toolstore.schemas import function_schema

_BEAMS = (4, 8, 16)
_MORE_TOOLS = 12
_OFFERED = 4
_BASIC = ("search", "extract", "browse", "submit", "find", "describe")
_UNASKED = (
    "missing_cue", "missing_repeat", "missing_noun", "missing_role", "missing_measure", "missing_column",
    "missing_other", "head_astray", "no_overlap", "mistyped",
)  # fmt: skip

Shown = list[tuple[Tool, dict[str, Any]]]


@dataclass(frozen=True)
class Context:
    messages: tuple[Message, ...]
    functions: str
    plan: str
    procedure: Note | None
    principles: list[Note]
    shown: list[str]


class ContextWriter:
    def __init__(self, bench: Workbench, briefing: Briefing, matcher: Matcher) -> None:
        self._bench = bench
        self._briefing = briefing
        self._matcher = matcher
        self._settings = bench.settings.solver

    def write(self, question: str, without: str, voter: int, remark: str = "") -> Task[Context]:
        bench, settings = self._bench, self._settings
        if template := self._briefing.template(voter):
            return self.around(question, self.offered(question, without), settings.format, template)
        steered = self._briefing.is_steered(voter, question)
        guided = self._briefing.is_guided(voter) and not steered
        count = settings.tools if settings.tools is not None else 1 if guided else 8
        if steered:
            count = 0 if bench.catalog.is_text else max(count, 1)
        tools = [] if settings.plan == "plan_first" else self._retrieve([question], without, count, guided)
        variables = self._variables(question, tools, settings.format, guided, steered)
        plan = ""
        if settings.plan != "none":
            plan = yield from self._plan(
                question, tools, bench.catalog.prompts.text("solver.solve.system", **variables), voter
            )
        if settings.plan == "plan_first":
            parts = [part.strip() for part in re.split(bench.catalog.prompts["solver.plan.separator"], plan)]
            tools = self._retrieve([part for part in parts if part] or [question], without, count, guided)
        return self._context(question, tools, settings.format, variables, plan, remark)

    def offered(self, question: str, without: str = "") -> Shown:
        """The tools for a template."""
        return self._retrieve([question], without, self.offers, guided=False, fitting=self.offers)

    @property
    def offers(self) -> int:
        return self._settings.tools or _OFFERED

    def around(self, question: str, tools: Shown, form: FormatName, template: Template | None) -> Context:
        """The prompt for an unguided model that is shown these tools."""
        if template is None:
            return self._context(question, tools, form, self._variables(question, tools, form, False, False))
        native = form == "native"
        listed = [f"- {t.name}({signature(t.parameters)}): {t.description}" for t, _ in tools if not native]
        memory = [value for value, _ in self._values(question, tools, guided=False)]
        messages = template.messages(question, listed, list(dict.fromkeys(memory)), form)
        functions = (
            function_list(self._bench.catalog.prompts, [t for t, _ in tools], writes=False) if native else ""
        )
        return Context(messages, functions, "", None, [], [tool.name for tool, _ in tools])

    def _variables(
        self, question: str, tools: Shown, form: FormatName, guided: bool, steered: bool
    ) -> dict[str, Any]:
        bench, reads = self._bench, [name for tool, _ in tools for name in tool.reads]
        briefing = self._briefing.text(question, guided or steered, reads)
        return {
            "briefing": "\n\n".join(filter(None, [briefing, bench.record.advice])),
            "guided": guided,
            "steered": steered,
            "text": bench.catalog.is_text,
            "api": self._briefing.api,
            "format": format_instructions(bench.catalog.prompts, form),
            "search": text_tool(bench, "search"),
            "extract": text_tool(bench, "extract"),
        }

    def _context(
        self, question: str, tools: Shown, form: FormatName, variables: dict[str, Any], plan: str = "",
        remark: str = "",
    ) -> Context:  # fmt: skip
        bench, notebook, guided = self._bench, self._briefing.notebook, variables["guided"]
        notes = notebook.relevant(
            question, ("principle",) if guided else ("fact", "principle"), 1 if guided else 6
        )
        procedure = notebook.procedure(question)
        messages = bench.catalog.prompts.messages(
            "solver.solve",
            **variables,
            tools=[self._shown(tool, arguments) for tool, arguments in tools],
            notes=[*(note.text for note in notes), *filter(None, [remark])],
            procedure=procedure,
            values=self._values(question, tools, guided),
            plan=plan,
            question=question,
        )
        functions = (
            function_list(bench.catalog.prompts, [tool for tool, _ in tools]) if form == "native" else ""
        )
        principles = [note for note in notes if note.kind == "principle"]
        return Context(messages, functions, plan, procedure, principles, [tool.name for tool, _ in tools])

    def widen(self, question: str, seen: Collection[str]) -> Iterator[str]:
        """Each time, the best tools not yet shown, from twice as many groups as before."""
        bench, seen = self._bench, set(seen)
        for beam in _BEAMS if self._settings.tools != 0 else ():
            held = self._matcher.tools.values()
            found = bench.retriever.search(
                question, len(seen) + _MORE_TOOLS, bench.name, beam=beam, held=held
            )
            new = [tool for tool, _ in found if tool.name not in seen and bench.catalog.is_usable(tool)][
                :_MORE_TOOLS
            ]
            seen.update(tool.name for tool in new)
            if new:
                yield bench.catalog.prompts.text(
                    "solver.retry.wider", tools=[self._shown(tool, {}) for tool in new]
                )

    def _plan(self, question: str, tools: Shown, system: str, voter: int) -> Task[str]:
        prompts = self._bench.catalog.prompts
        asked = prompts.text("solver.plan.user", tools=[tool for tool, _ in tools], question=question)
        messages, lead = (Message("system", system), Message("user", asked)), prompts["solver.plan.lead"]
        reply = yield from complete(Call("summarise", messages, lead, stop=("\n",), voter=voter))
        return reply.text.removeprefix(lead).strip()

    def _retrieve(
        self, queries: list[str], without: str, count: int, guided: bool, fitting: int = 0
    ) -> Shown:
        """The best for each query in turn: those that its values fit, then the nearest in meaning."""
        bench, matcher = self._bench, self._matcher
        if guided:
            # A weak model copies what it is shown, so it sees only tools that do nothing unasked.
            matches = (
                m
                for query in queries
                if not bench.catalog.is_text
                for m in matcher.match(query, without)[:20]
            )
            parts = {
                m.tool.name: (m.tool, m.arguments) for m in matches if not any(map(m.features.get, _UNASKED))
            }
            return list(parts.values())[:count]
        ranked = []
        for query in queries:
            near = bench.retriever.search(query, count + 1, bench.name) if count else []
            fit = matcher.match(query, without)[: fitting or max(2, count // 2)]
            ranked.append(
                [(match.tool, match.arguments) for match in fit]
                + [(t, t.examples[0].arguments if t.examples else {}) for t, _ in near]
            )
        basic = [
            matcher.tools.get(text_tool(bench, job)) for job in _BASIC if count or not bench.catalog.can_act
        ]
        chosen = {tool.name: (tool, dict[str, Any]()) for tool in basic if tool}
        for place in range(max(map(len, ranked))):
            for tool, arguments in (each[place] for each in ranked if place < len(each)):
                if len(chosen) < count and tool.name != without and tool.name in matcher.tools:
                    chosen.setdefault(tool.name, (tool, arguments))
        return list(chosen.values())

    def _shown(self, tool: Tool, arguments: dict[str, Any]) -> dict[str, str]:
        return {
            "name": tool.name,
            "signature": signature(tool.parameters),
            "description": tool.description,
            "question": filled(tool.description, arguments),
            "body": essence(self._bench.catalog, tool.code, tool.name, arguments)
            if self._bench.catalog.speaks_sql
            else "",
        }

    def _values(self, question: str, shown: Shown, guided: bool) -> list[tuple[str, list[str]]]:
        """Where the question's values are, unless a tool that is shown already uses them."""
        used = [value for _, arguments in shown if guided for value in arguments.values()]
        found = []
        stems, named = self._bench.catalog.lexicon.stems, set(self._bench.catalog.lexicon.stems(question))

        def likelihood(column: str) -> tuple[int, bool]:
            return len(named.intersection(stems(spoken(column)))), self._bench.catalog.columns[
                column
            ].domain == column

        for mention in longest(self._matcher.linker.link(question).mentions):
            columns = sorted(sorted(mention.columns), key=likelihood, reverse=True)[: 2 if guided else 8]
            if columns and mention.doubt < 1 and (value := mention.values[columns[0]]) not in used:
                found.append((repr(value), list(map(self._bench.catalog.in_sql, columns))))
        return found


def function_list(prompts: Prompts, tools: Iterable[Tool], writes: bool = True) -> str:
    about, code = prompts["formats.functions"], Parameter(name="code", type="str")
    own = [
        Tool(name=WRITE, code="", description=about[WRITE], parameters=[code]),
        Tool(name=GIVE_UP, code="", description=about[GIVE_UP]),
    ]
    return json.dumps([function_schema(tool) for tool in (*own[not writes :], *tools)], ensure_ascii=False)
