"""The policy for a capable model. Every other policy overrides a few of its methods."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from evolve import clock
from evolve.catalog import Catalog
from evolve.knowledge.glossary import Glossary
from evolve.knowledge.statements import in_words
from evolve.linking.periods import Period
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Role, Task, complete
from evolve.notebook import Notebook
from evolve.prompts import Prompts
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import GIVE_UP, WRITE, FormatName
from evolve.prompts.templates import format_instructions
from evolve.settings import SolverSettings
from evolve.solver.actions import Candidate, Effect
from evolve.solver.observation import MANY_ROWS
from evolve.solver.overview import Overview
from evolve.solver.retrieval import Retrieval, Shown
from evolve.store.forms import Definition, DerivedTable
from evolve.store.records import Failure, Node, Note, Reader
from evolve.tools.programs import condensed, signature, starter_name
from toolstore import Parameter, Tool
from toolstore.schemas import function_schema

Move = Literal["any", "finish", "extract"]
"""What a step is for. Once an answer is accepted, a search may ask for its sentence or for its tool."""
_NEAR_DEFINITIONS, _PASSAGES, _TOOLS_WITH_CODE = 2, 4, 2


@dataclass(frozen=True)
class Limits:
    """A policy's defaults. The settings of the same names replace them."""

    steps: int
    tools: int
    samples: int
    rows_shown: int
    trust: float = 1.0
    """The most that one search is believed, whatever the model's record."""


@dataclass(frozen=True)
class Materials:
    """What the prompts about one source are made from."""

    catalog: Catalog
    settings: SolverSettings
    notebook: Notebook
    overview: Overview
    retrieval: Retrieval
    advice: str
    glossary: Glossary
    rules: Sequence[Note]
    """The owner's rules that hold for its tables, those that it borrows included."""


@dataclass(frozen=True)
class Prompt:
    """The opening of a search, and what went into it. It never holds the witness."""

    messages: tuple[Message, ...]
    functions: str
    tools: list[Tool]
    plan: str = ""
    procedure: Note | None = None
    principles: Sequence[Note] = ()
    nearness: float = 0.0
    """The cosine between the question and the nearest checked example that is shown."""


@dataclass(frozen=True)
class Turn:
    """Where a search stands when it needs the model's next step."""

    question: str
    prompt: Prompt
    conversation: list[Message]
    earlier: list[Effect]
    """What the steps on this path did."""
    last: Effect | None
    """What the step just before did, if it ran anything."""
    answer: Candidate | None
    move: Move
    hint: str
    sample: int
    voter: int

    @property
    def role(self) -> Role:
        return "retry" if self.sample else "solve"

    def messages(self, instead: Sequence[Message] = ()) -> tuple[Message, ...]:
        """The conversation, or another in its place, with the hint added to its end."""
        *earlier, last = instead or self.conversation
        return (*earlier, Message("user", f"{last.content}\n{self.hint}") if self.hint else last)


class Policy:
    """Owns a search's prompt, its next call and its limits.

    This one leaves the model free: it writes any Python, may look around, and says when it has finished.
    """

    name = "free"
    """Its instructions have this name among the prompts."""
    limits = Limits(steps=24, tools=5, samples=2, rows_shown=MANY_ROWS)
    backs_up = True
    """After a rejected answer or a surrender, the search leaves the step before it too, as DFSDT does."""
    capable = True
    """Its work is judged by execution alone. A list of words may spare a weak model's tokens."""
    reader: Reader = "coder"
    """How it turns the owner's words into rules. A coder is also shown documents, and definitions' code."""
    _always_dated = True

    def __init__(self, materials: Materials) -> None:
        self.materials = materials
        self.catalog = materials.catalog
        self.prompts = materials.catalog.prompts

    # The limits.

    def settings(self, witnessed: bool) -> SolverSettings:
        return self.materials.settings

    def is_stuck(self, nodes: Sequence[Node]) -> bool:
        return False

    @property
    def tool_count(self) -> int:
        chosen = self.materials.settings.tools
        return self.limits.tools if chosen is None else chosen

    # The prompt.

    def prompt(self, question: str, without: str, voter: int, remark: str = "") -> Task[Prompt]:
        settings, plan = self.materials.settings, ""
        tools = [] if settings.plan == "plan_first" else self.tools([question], without)
        system = self._system(question, tools, settings.format)
        if settings.plan != "none":
            plan = yield from self._plan(question, tools, system, voter)
        if settings.plan == "plan_first":
            steps = [step.strip() for step in re.split(self.prompts["solver.plan.separator"], plan)]
            tools = self.tools([step for step in steps if step] or [question], without)
        return self._prompt(system, question, tools, settings.format, plan, remark)

    def prompt_with(self, question: str, tools: Shown, form: FormatName) -> Prompt:
        """The prompt for tools that the caller has chosen."""
        return self._prompt(self._system(question, tools, form), question, tools, form)

    def tools(self, queries: list[str], without: str) -> Shown:
        """A drill or a built-in query is left out: the model writes one as easily, and might be misled."""
        count = self.tool_count
        near = self.materials.retrieval.nearest(queries, without, 4 * count, fitting=max(2, count // 2))
        worthy = (each for each in near if not each[0].is_bulk or "data.sql(" not in each[0].code)
        return list(worthy)[:count]

    def offers(self, question: str, without: str, count: int) -> Shown:
        """The tools that retrieval takes for the question's."""
        return self.materials.retrieval.nearest([question], without, count, fitting=count)

    def lists(self, tool: Tool, arguments: Mapping[str, Any]) -> bool:
        """Whether the model is to call this tool. If not, it is to write its query."""
        return True

    def shortened(self, sql: str) -> str:
        """The query without what `repair` would put back."""
        return sql

    def more_tools(self, question: str, seen: Iterable[str]) -> Iterator[str]:
        """What to tell a model each time that it gives up on the tools that it had."""
        if self.materials.settings.tools != 0:
            for tools in self.materials.retrieval.wider(question, set(seen)):
                yield self.prompts.text("solver.retry.wider", tools=self._described(tools))

    def tables_and_rules(self, subject: str, reads: Sequence[str] = (), documents: bool = False) -> str:
        """The overview, and the owner's rules, so that no model filters or converts a second time."""
        beside, rules = self.catalog.beside, self.materials.rules
        documents = documents and self.reader == "coder" and bool(beside)
        told = self.prompts.text(
            "knowledge.solver.standing",
            rules=[in_words(self.prompts, rule.form) for rule in rules],
            sections=list(beside.sections.values()) if documents and beside.are_short else [],
            searchable=documents,
        )
        return "\n\n".join(filter(None, [self._overview(subject, reads), told]))

    def defined(
        self, notes: Iterable[Note], unsaved: Mapping[str, Tool] = {}, shown: set[str] | None = None,
        coded: int | None = None,
    ) -> list[str]:  # fmt: skip
        """Each definition's sentence, with its table or its tool. The first `coded` show the tool's code."""
        told, shown = [], set() if shown is None else shown
        for place, note in enumerate(notes):
            form, rows = note.form, self.materials.glossary.usual_rows(note)
            name = form.tool if isinstance(form, Definition) and self.reader == "coder" else ""
            tool = unsaved.get(name) or self.materials.retrieval.tool(name)
            table = form if isinstance(form, DerivedTable) else None
            text = self.prompts.text(
                "knowledge.solver.definition", note=note, table=table and table.name, sql=table and table.sql,
                usual=rows and rows.table, tool=tool, signature=tool and signature(tool.parameters),
                code=condensed(tool.code, shown) if tool and (coded is None or place < coded) else "",
            )  # fmt: skip
            told.append(text)
        return told

    def _owners_words(self, question: str, shown: set[str] | None = None) -> list[str]:
        """The definitions that the question touches, those that they need, and passages of long documents."""
        glossary, beside, is_coder = self.materials.glossary, self.catalog.beside, self.reader == "coder"
        touched, near = glossary.touched(question), glossary.near(question)
        usual = [note for note in (glossary.definitions if is_coder else near) if glossary.usual_rows(note)]
        notes = glossary.with_needs([*touched, *(near[:_NEAR_DEFINITIONS] if is_coder else []), *usual])
        told = self.defined(notes, shown=shown, coded=max(1, len(touched)))
        sections = (
            beside.bearing_on(question, _PASSAGES) if is_coder and beside and not beside.are_short else []
        )
        return told + [self.prompts.text("knowledge.solver.passage", section=each) for each in sections]

    def dates(self, question: str) -> str:
        """Today's date, and the bounds of the question's periods. It follows what prompts share."""
        periods = {
            question[each.start : each.end]: Period.of("period", each.values["period"])
            for each in self.catalog.values.mentions(question)
            if each.reckoned
        }
        if not (
            periods or self._always_dated or re.search(self.prompts["words.periods.now"], question.lower())
        ):
            return ""
        return self.prompts.text("solver.solve.dates", today=clock.today(), periods=periods)

    def _overview(self, subject: str, reads: Sequence[str] = ()) -> str:
        return self.materials.overview.full(subject, reads)

    def _notes(self, question: str) -> list[Note]:
        return self.materials.notebook.relevant(question, ("fact", "principle"), 4)

    def _values(self, question: str, tools: Shown) -> list[tuple[object, list[str]]]:
        return self.materials.retrieval.values(question, most_columns=8)

    def _system(self, question: str, tools: Shown, form: FormatName) -> Message:
        instructions = self.prompts.text(
            f"solver.instructions.{self.name}",
            api=self.materials.overview.api,
            documents=self.catalog.kind.documents,
            format=format_instructions(self.prompts, form),
            search=starter_name("search", self.catalog.name),
            extract=starter_name("extract", self.catalog.name),
        )
        overview = self.tables_and_rules(question, [name for tool, _ in tools for name in tool.reads], True)
        return Message("system", "\n\n".join(filter(None, [overview, self.materials.advice, instructions])))

    def _prompt(
        self, system: Message, question: str, tools: Shown, form: FormatName, plan: str = "", remark: str = ""
    ) -> Prompt:
        notes, procedure = self._notes(question), self.materials.notebook.procedure(question)
        defined = self._owners_words(question, coded := set[str]())
        asked = self.prompts.text(
            "solver.solve.user",
            tools=self.prompts.text("solver.tools.to_call", tools=self._described(tools, coded)),
            notes=[*defined, *(note.text for note in notes), *filter(None, [remark])],
            procedure=procedure,
            values=[(repr(value), columns) for value, columns in self._values(question, tools)],
            plan=plan,
            dates=self.dates(question),
            question=question,
        )
        shown = [tool for tool, _ in tools]
        functions = function_list(self.prompts, shown) if form == "native" else ""
        principles = [note for note in notes if note.kind == "principle"]
        return Prompt((system, Message("user", asked)), functions, shown, plan, procedure, principles)

    def _plan(self, question: str, tools: Shown, system: Message, voter: int) -> Task[str]:
        asked = self.prompts.text("solver.plan.user", tools=[tool for tool, _ in tools], question=question)
        lead, messages = self.prompts["solver.plan.lead"], (system, Message("user", asked))
        reply = yield from complete(Call("summarise", messages, lead, stop=("\n",), voter=voter))
        return reply.text.removeprefix(lead).strip()

    def _described(self, tools: Shown, shown: set[str] | None = None) -> list[dict[str, object]]:
        """The nearest tools come with their code, which could be adapted."""
        shown, coded = set() if shown is None else shown, _TOOLS_WITH_CODE * bool(self.catalog.kind.tables)
        return [
            {
                "name": tool.name,
                "signature": signature(tool.parameters),
                "description": tool.description,
                "result": [] if (names := [field.name for field in tool.result]) == ["value"] else names,
                "body": condensed(tool.code, shown) if place < coded else "",
            }
            for place, (tool, _) in enumerate(tools)
        ]

    # The next call, and what its step counts as.

    def next_call(self, turn: Turn) -> Call:
        stop, functions = (FORMATS[self.materials.settings.format].stop,), turn.prompt.functions
        return Call(
            turn.role, turn.messages(), stop=stop, functions=functions, sample=turn.sample, voter=turn.voter
        )

    def repair(self, question: str, prompt: Prompt, node: Node) -> tuple[str, ...]:
        """Mend a step and its reply in place, so that what is taught is what ran. Gives what was mended."""
        return ()

    def builds_on(self, earlier: list[Effect]) -> list[Effect]:
        """The earlier steps whose results a new step may use."""
        return earlier

    def failure(self, effect: Effect) -> Failure | None:
        """A doubt is no failure yet, as the model may only be looking around."""
        return effect.failure

    def candidate(self, effect: Effect) -> Candidate | None:
        """The answer that a step gives by itself, before the model says that it has finished."""
        return None

    def may_say(self, sentence: str, question: str, effect: Effect) -> bool:
        """Whether the model is allowed these words for its answer."""
        return True

    def needs_sentence(self, answer: Candidate) -> bool:
        """Whether one more step should ask for an accepted answer in words."""
        return False


def function_list(prompts: Prompts, tools: Iterable[Tool], writes: bool = True) -> str:
    """The schemas for native function calling: the tools, and the actions that every search has."""
    about, code = prompts["formats.functions"], Parameter(name="code", type="str")
    own = [
        Tool(name=WRITE, code="", description=about[WRITE], parameters=[code]),
        Tool(name=GIVE_UP, code="", description=about[GIVE_UP]),
    ]
    return json.dumps([function_schema(tool) for tool in (*own[not writes :], *tools)], ensure_ascii=False)
