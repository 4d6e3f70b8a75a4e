"""Has a capable model plan an analysis, follow up on what it finds, and say what matters."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, StringConstraints, ValidationError

from evolve import clock
from evolve.analysis.figures import unfounded
from evolve.analysis.findings import Finding, Findings
from evolve.matching.matcher import Matcher
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Task, complete
from evolve.prompts.code_blocks import first_object
from evolve.solver.policies.choice import Policies
from evolve.store.analyses import Analysis, Exhibit, Point
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import ProgramError, name_for, quoted, read_program, restated
from toolstore import Tool

_ROUNDS, _QUERIES_IN_A_ROUND, _MENDS = 3, 8, 2
_MOST_POINTS, _MOST_EXHIBITS = 6, 24
_ROWS_READ, _LONGEST_CELL = 60, 200

_Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class _Query(BaseModel):
    question: _Line
    sql: str = ""
    code: str = ""


class _Sentence(BaseModel):
    text: _Line
    results: list[int]


class _Shown(BaseModel):
    result: int
    title: _Line


class _Section(BaseModel):
    heading: _Line
    show: list[_Shown]


class _Move(BaseModel):
    """A reply of the model's: more queries, or the finished analysis."""

    queries: list[_Query] = []
    summary: list[_Sentence] = []
    sections: list[_Section] = []


class Analyst:
    """One conversation with a model. It starts from the standard charts and the campaign's kept questions."""

    def __init__(self, findings: Findings, model: str, tell: Callable[[str], None]) -> None:
        self._findings, self._env, self._model, self._tell = findings, findings.env, model, tell
        self._prompts, self._maker = self._env.catalog.prompts, ToolMaker(self._env.runner)
        self._results = dict(enumerate(findings.standard(), 1))
        self._drafts: dict[int, Tool] = {}
        """The unsaved tools of the model's own queries. Only those that it uses are kept."""

    def analyse(self, goal: str, subjects: list[str]) -> Task[Analysis | None]:
        """`subjects` are the campaign's plan. It gives None if the model never writes a usable analysis."""
        messages, rounds, mends, best = self._opening(goal, subjects), _ROUNDS, _MENDS, _Move()
        while True:
            reply = yield from complete(Call("read", tuple(messages)))
            move, faults = self._read(reply.text)
            if move.queries and rounds:
                rounds -= 1
                results = [self._run(query) for query in move.queries[:_QUERIES_IN_A_ROUND]]
                said = self._prompts.text("analysis.analyst.results", results=results, rounds=rounds)
            else:
                best = move if move.summary or move.sections else best
                faults = faults or self._faults(move)
                if not (faults and mends):
                    return self._keep(best)
                mends -= 1
                said = self._prompts.text("analysis.analyst.mend", faults=faults)
            messages += [Message("assistant", reply.text), Message("user", said)]

    def _opening(self, goal: str, subjects: list[str]) -> list[Message]:
        env = self._env
        policy = Policies(env, Matcher(env.catalog, env.tools)).free
        return list(
            self._prompts.messages(
                "analysis.analyst",
                overview=policy.tables_and_rules(goal or env.name, documents=True),
                definitions=policy.defined(policy.materials.glossary.definitions),
                notes=[note.text for note in policy.materials.notebook.noted_by_models()],
                api=policy.materials.overview.api,
                subjects=subjects,
                today=clock.today(),
                goal=goal,
                results=[self._shown(number) for number in self._results],
                rounds=_ROUNDS,
                most=_QUERIES_IN_A_ROUND,
            )
        )

    def _read(self, reply: str) -> tuple[_Move, list[str]]:
        try:
            return _Move.model_validate((first_object(reply) or (0, None))[1]), []
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            return _Move(), [self._prompts.text("analysis.faults.form", where=where, cause=fault["msg"])]

    def _run(self, query: _Query) -> str:
        """Gives what the model is told of it."""
        self._tell(query.question)
        code = query.code or f"def answer(data):\n    return data.sql({quoted(query.sql)})\n"
        try:
            tool, arguments = self._maker.draft(read_program(code), self._model, query.question)
            if (found := self._findings.of_tool("analysis", query.question, tool, arguments)) is None:
                raise ProgramError("it finds nothing")
        except ProgramError as error:
            return self._prompts.text("analysis.analyst.failed", question=query.question, error=error)
        number = len(self._results) + 1
        self._results[number], self._drafts[number] = found, tool
        return self._shown(number)

    def _shown(self, number: int) -> str:
        found = self._results[number]
        rows = [
            [
                c[:_LONGEST_CELL] if isinstance(c, str) else float(f"{c:.10g}") if isinstance(c, float) else c
                for c in row
            ]
            for row in found.rows[:_ROWS_READ]
        ]
        return self._prompts.text(
            "analysis.analyst.result",
            number=number,
            found=found,
            columns=[f"{each.text} ({each.unit})" if each.unit else each.text for each in found.labels],
            rows=json.dumps(rows, ensure_ascii=False),
            rest=found.total_rows - len(rows),
        )

    def _faults(self, move: _Move) -> list[str]:
        say = self._prompts.text
        if not move.summary:
            return [say("analysis.faults.unfinished")]
        shown = [each for section in move.sections for each in section.show]
        claims = [(each.text, each.results) for each in move.summary]
        claims += [(each.title, [each.result]) for each in shown]
        return list(filter(None, (self._fault(*claim) for claim in claims)))

    def _fault(self, text: str, numbers: list[int]) -> str:
        """Why these results do not bear the text out. Empty if they do."""
        if not numbers or not self._results.keys() >= set(numbers):
            return self._prompts.text("analysis.faults.uncited", text=text)
        cited = [self._results[number] for number in numbers]
        cells = [cell for found in cited for row in found.rows for cell in row]
        cells += [found.total_rows for found in cited]
        cells += [value for found in cited if found.call for value in found.call.arguments.values()]
        # A question may name a year, but the model must not lend itself a figure by asking with it.
        cells += [year for found in cited for year in re.findall(r"\b(?:19|20)\d\d\b", found.question)]
        spelt = re.findall(self._prompts["analysis.names.figures"], text.lower())
        said = " ".join(cell for cell in cells if isinstance(cell, str)).lower()
        figures = [*unfounded(text, cells), *(word for word in spelt if word not in said)]
        return self._prompts.text("analysis.faults.figures", text=text, figures=figures) if figures else ""

    def _keep(self, move: _Move) -> Analysis | None:
        """Save the tools that it uses. A sentence that is still not borne out is left out."""
        sentences = [each for each in move.summary if not self._fault(each.text, each.results)][:_MOST_POINTS]
        placed: dict[int, tuple[str, str]] = {}
        for section in move.sections:
            for each in (each for each in section.show if each.result in self._results):
                is_sound = not self._fault(each.title, [each.result])
                title = each.title if is_sound else self._results[each.result].title
                if len(placed) < _MOST_EXHIBITS:
                    placed.setdefault(each.result, (section.heading, title))
        for number in (number for sentence in sentences for number in sentence.results):
            section_of_rest = self._prompts.text("analysis.cited") if number in self._drafts else ""
            placed.setdefault(number, (section_of_rest, self._results[number].title))
        with self._env.store.transaction():
            exhibits = {n: made for n, place in placed.items() if (made := self._exhibit(n, *place))}
        places = {number: at for at, number in enumerate(exhibits)}
        points = [
            Point(text=each.text, exhibits=[places[number] for number in dict.fromkeys(each.results)])
            for each in sentences
            if places.keys() >= set(each.results)
        ]
        if not exhibits:
            return None
        return Analysis(model=self._model, at=datetime.now(UTC), exhibits=[*exhibits.values()], points=points)

    def _exhibit(self, number: int, section: str, title: str) -> Exhibit | None:
        found = self._results[number]
        if found.call:
            name, arguments = found.call.tool, found.call.arguments
            name = self._saved(self._drafts[number], found, arguments) if number in self._drafts else name
        else:  # A standard chart becomes a tool, so that a sentence can link to it.
            try:
                draft, arguments = self._maker.draft(read_program(found.code), "builtin", found.question)
            except ProgramError:
                return None
            name = self._saved(draft, found, arguments)
        return Exhibit(
            section=section,
            title=title,
            question=found.question,
            tool=name,
            arguments=arguments,
            digest=found.digest,
            answer_of=found.answer_of,
        )

    def _saved(self, tool: Tool, found: Finding, arguments: dict[str, object]) -> str:
        """Gives its name. It is not merged here, as the exhibit needs its columns and rows in their order."""
        tools, draft = self._env.tools, tool.name
        self._maker.teach(tool, arguments, [found.question])
        tool.description = next(iter(tool.phrasings), found.question)
        for other in tools.like(tool):
            if not other.retired and other.code == restated(tool.code, draft, other.name, other.description):
                return other.name
        needless = self._prompts["words.needless_in_names"].split()
        tool.name = name_for(tool.description, needless, tools.names())
        tool.code = restated(tool.code, draft, tool.name, tool.description)
        tools.save(tool)
        return tool.name
