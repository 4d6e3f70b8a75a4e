"""Doubts an answer that passes over a defined term, an open proposal or a document that has changed."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from evolve.answering.answer import Answer, ToolCall, add_doubts
from evolve.answering.composer.composer import COMPOSED
from evolve.answering.ties import cuts_a_tie
from evolve.environment import Environment
from evolve.knowledge.applying import as_if
from evolve.knowledge.glossary import Glossary, environment
from evolve.knowledge.proposals import names_in, open_proposals
from evolve.knowledge.statements import Statement, says
from evolve.matching.chaining import CHAIN
from evolve.matching.fast import Guess
from evolve.sources.database import DatabaseSource
from evolve.store.forms import Definition, DerivedTable, Filter, Rewrite
from evolve.store.records import Note
from evolve.tools.results import Result, spelt
from evolve.tools.runner import Runner
from toolstore import Tool

_ROWS_SAID = 3


class Doubter:
    """Runs an answer's code again under another reading, and doubts it only if the rows then differ."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._notes = environment(env.store, env.record) if self._has_tables else []
        self.glossary = Glossary(env.catalog, self._notes)
        self._runners: dict[tuple[str, ...], Runner] = {}

    def of_guess(self, question: str, guess: Guess) -> Iterator[str]:
        """A guess by rules knows no definition, unless its tool is one."""
        tool, arguments = guess.match.tool, guess.match.arguments
        for note in self.glossary.touched(question):
            if not self._follows(tool, note):
                yield f'It does not use the owner\'s definition of "{note.title}": {note.text}'
        if cuts_a_tie(self._env.catalog, guess.result):
            yield "Others tie with the last of these, and were left out by chance."
        asked = " ".join(guess.result.queries) or tool.code
        for note in self.glossary.definitions if not self._is_written(tool) else []:
            rows = self.glossary.usual_rows(note)
            if rows and says(asked, rows.table) and names_in(rows.sql).isdisjoint(names_in(asked)):
                reading = note.model_copy(update={"id": f"{note.id} alone", "kind": "rule", "form": rows})
                other = self._runner([reading]).call(tool, arguments)
                if self._differs(other, guess.result):
                    yield f'If only what the owner calls "{note.title}" counts, the answer is {_said(other)}.'

    def finish(self, answer: Answer) -> None:
        """Add the doubts that no search can settle, since only the owner can."""
        if answer.calls and answer.rows and self._has_tables:
            add_doubts(answer, [*self._of_proposals(answer), *self._changed_documents])

    def _of_proposals(self, answer: Answer) -> Iterator[str]:
        # Code that was written holds its own calls of stored tools. A chain is only its calls.
        calls = answer.calls[:1] if answer.calls[0].code else answer.calls
        if not self._proposals:
            return
        before = [_again(self._env.runner, call) for call in calls]
        asked = " ".join([*(str(a.args) for each in before for a in each.accesses), *self._codes(before)])
        due = [note for note in self._proposals if _may_change(note, asked)]
        changed = False
        # Rules that change nothing singly may still do so together.
        for notes in [*([note] for note in due), *([due] if len(due) > 1 else [])]:
            if changed and len(notes) > 1:
                return
            after = [_again(self._runner(notes), call) for call in calls]
            if differing := [a for a, b in zip(after, before, strict=True) if self._differs(a, b)]:
                changed, figure = True, _said(after[-1]) if differing[0] is after[-1] else "another"
                keys = " and ".join(note.id for note in notes)
                reasons = " ".join(note.text.partition(". ")[0].rstrip(".") + "." for note in notes)
                yield (
                    f"{reasons} If the proposal {keys} is accepted, the answer is {figure}. "
                    "`evolve notes` shows how to settle it."
                )

    def _codes(self, results: list[Result]) -> Iterator[str]:
        names = [access.subject for each in results for access in each.accesses if access.method == "call"]
        for tool in filter(None, map(self._env.tools.get, names)):
            yield " ".join([tool.code, *tool.reads])

    @cached_property
    def _proposals(self) -> list[Note]:
        """A converted column keeps its old name here, so that the same code can run on it."""
        found = []
        for note in open_proposals(self._notes):
            if isinstance(form := note.form, Rewrite) and form.replaces:
                form = form.model_copy(update={"column": form.replaces, "replaces": ""})
            if isinstance(form, Filter | Rewrite):
                found.append(note.model_copy(update={"form": form}))
        return found

    @cached_property
    def _changed_documents(self) -> list[str]:
        sections = self._env.catalog.beside.sections.values()
        read = {note.title for note in self._notes if note.kind == "document"}
        texts = {
            name: Statement(name, "\n\n".join(each.text for each in sections if each.document == name))
            for name in read & {each.document for each in sections}
        }
        cited = {(n.citation.origin, n.citation.sentence) for n in self._notes if n.citation and n.form}
        return [
            f"{name} no longer says what a rule was made from. Run `evolve explore` to read it again."
            for name, text in sorted(texts.items())
            if any(origin == name and not text.cite(sentence) for origin, sentence in cited)
        ]

    @property
    def _has_tables(self) -> bool:
        return isinstance(self._env.catalog.source, DatabaseSource)

    def _runner(self, notes: Sequence[Note]) -> Runner:
        if (key := tuple(note.id for note in notes)) not in self._runners:
            self._runners[key] = as_if(self._env, *notes).runner
        return self._runners[key]

    def _differs(self, other: Result, result: Result) -> bool:
        return not (
            other.error or other.rows == result.rows or self._env.catalog.agree(other.rows, result.rows)
        )

    def _follows(self, tool: Tool, note: Note) -> bool:
        if isinstance(note.form, DerivedTable) and note.form.name in tool.reads:
            return True
        if isinstance(note.form, Definition) and note.form.tool in (tool.name, *tool.calls):
            return True
        return self._is_written(tool) and any(note in self.glossary.touched(text) for text in tool.texts())

    @staticmethod
    def _is_written(tool: Tool) -> bool:
        """By a person, or by a model that was shown the definitions."""
        return tool.origin not in ("builtin", COMPOSED) and tool.name != CHAIN


def _may_change(note: Note, asked: str) -> bool:
    """A filter may reach any table, but a conversion only the code that reads its column."""
    form = note.form
    return (
        not isinstance(form, Rewrite)
        or form.column.lower() in asked.lower()
        or "*" in asked.replace("(*)", "")
    )


def _again(runner: Runner, call: ToolCall) -> Result:
    if call.code:
        return runner.run(call.code, call.tool, call.arguments)
    tool = runner.tools.get(call.tool)
    return runner.call(tool, call.arguments) if tool else Result(error="it is gone")


def _said(result: Result) -> str:
    shown, rest = ", ".join(map(spelt, result.rows[:_ROWS_SAID])), len(result.rows) - _ROWS_SAID
    return "nothing" if not result.found else f"{shown} and {rest:,} more" if rest > 0 else shown
