"""Doubts that come from what is known of the source, and not from a question's wording.

An answer may pass over a defined term, mix currencies, or rest on a proposal or a document that has changed.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from evolve.answering.answer import ToolCall
from evolve.answering.candidates import Candidate, Rank
from evolve.answering.currencies import currency_doubts
from evolve.answering.partial import period_doubts
from evolve.answering.ties import cuts_a_tie
from evolve.environment import Environment
from evolve.knowledge.applying import as_if
from evolve.knowledge.glossary import Glossary, environment
from evolve.knowledge.proposals import names_in, open_proposals
from evolve.knowledge.statements import Statement, says
from evolve.notebook import Notebook
from evolve.prompts import Prompts
from evolve.sources.tabular import tables_of
from evolve.store.forms import Definition, DerivedTable, Filter, Rewrite
from evolve.store.records import Note, Question
from evolve.tools.results import Result, spelt
from evolve.tools.runner import Runner

_ROWS_SAID = 3


class Doubter:
    """Where it can, it runs the code again under the other reading, and doubts only if the rows differ."""

    def __init__(self, env: Environment) -> None:
        self._env, self._notebook = env, Notebook(env.catalog, env.store)
        self.has_rules = bool(self._notebook.rules())
        self._notes = environment(env.store, env.record) if self._has_tables else []
        self.glossary = Glossary(env.catalog, self._notes)
        self._runners: dict[tuple[str, ...], Runner] = {}

    def of_candidate(self, question: str, candidate: Candidate, say: Prompts) -> Iterator[str]:
        """Those that need nothing to be run."""
        catalog, result = self._env.catalog, candidate.result
        if candidate.calls and not (result.found or result.error):
            yield say["answering.doubts.empty"]
        if candidate.rank < Rank.OWNERS_TOOL:
            yield from currency_doubts(catalog, question, result)
        yield from period_doubts(catalog, question, result, say)
        if candidate.rank > Rank.GUESS:
            return
        for note in self.glossary.touched(question):
            if not self._follows(candidate, note):
                yield say.text("answering.doubts.definition", note=note)
        procedure = self._notebook.procedure(question)
        if (
            candidate.match
            and procedure
            and (procedure.title, candidate.match.tool.name) not in self._followed
        ):
            yield say.text("answering.doubts.procedure", title=procedure.title)

    def of_winner(self, question: str, best: Candidate, say: Prompts) -> Iterator[str]:
        """Those that take more runs. A guess knows nothing of the rows that the owner usually means."""
        if best.rank < Rank.OWNERS_TOOL and cuts_a_tie(self._env.catalog, best.result):
            yield say["answering.doubts.cut_tie"]
        if best.rank > Rank.GUESS or best.origin in ("owner", "checked"):
            return
        asked, call = " ".join([*best.result.queries, *self._codes([best.result])]), best.calls[0]
        for note in self.glossary.definitions:
            rows = self.glossary.usual_rows(note)
            if rows and says(asked, rows.table) and names_in(rows.sql).isdisjoint(names_in(asked)):
                reading = note.model_copy(update={"id": f"{note.id} alone", "kind": "rule", "form": rows})
                runner, match = self._runner([reading]), best.match
                other = runner.call(match.tool, match.arguments) if match else _again(runner, call)
                if self._differs(other, best.result):
                    yield say.text("answering.doubts.usual_rows", title=note.title, answer=said(other, say))

    def for_the_owner(self, best: Candidate, say: Prompts) -> list[str]:
        """Those that no search can settle, since only the owner can."""
        if not (best.calls and best.rows and self._has_tables) or best.rank == Rank.FINAL:
            return []
        changed = [say.text("answering.doubts.document", name=name) for name in self._changed_documents]
        return [*self._stale_notes(best.result), *self._of_proposals(best.calls, say), *changed]

    def _stale_notes(self, result: Result) -> list[str]:
        """Those that might have changed the result. A rule may reach any table, and a tool call any other."""
        asked = " ".join(str(access.args) for access in result.accesses).lower()
        calls = any(access.method == "call" for access in result.accesses)
        return [
            str(stale)
            for stale in self._env.catalog.survey.stale
            if stale.kind == "rule" or (stale.kind == "view" and (calls or stale.table.lower() in asked))
        ]

    def _of_proposals(self, calls: list[ToolCall], say: Prompts) -> Iterator[str]:
        # Code that was written holds its own calls of stored tools. A chain is only its calls.
        calls = calls[:1] if calls[0].code else calls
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
                changed, figure = True, said(after[-1], say) if differing[0] is after[-1] else ""
                reasons = " ".join(note.text.partition(". ")[0].rstrip(".") + "." for note in notes)
                keys = [note.id for note in notes]
                yield say.text("answering.doubts.proposal", reasons=reasons, keys=keys, answer=figure)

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
            name
            for name, text in sorted(texts.items())
            if any(origin == name and not text.cite(sentence) for origin, sentence in cited)
        ]

    @property
    def _has_tables(self) -> bool:
        return tables_of(self._env.catalog.source) is not None

    def _runner(self, notes: Sequence[Note]) -> Runner:
        if (key := tuple(note.id for note in notes)) not in self._runners:
            self._runners[key] = as_if(self._env, *notes).runner
        return self._runners[key]

    def _differs(self, other: Result, result: Result) -> bool:
        return not (
            other.error or other.rows == result.rows or self._env.catalog.agree(other.rows, result.rows)
        )

    def _follows(self, candidate: Candidate, note: Note) -> bool:
        """A tool that a person or a model wrote follows a definition if its own questions use the term."""
        tools = [*filter(None, (self._env.tools.get(call.tool) for call in candidate.calls if not call.code))]
        if isinstance(note.form, DerivedTable):
            asked = " ".join([*candidate.result.queries, *(name for tool in tools for name in tool.reads)])
            if says(asked, note.form.name):
                return True
        called = {name for tool in tools for name in (tool.name, *tool.calls)}
        if isinstance(note.form, Definition) and note.form.tool in called:
            return True
        texts = (text for tool in tools if tool.made_by != "builtin" for text in tool.texts())
        return any(note in self.glossary.touched(text) for text in texts)

    @cached_property
    def _followed(self) -> set[tuple[str, str]]:
        """Each procedure, with each tool that was made by following it."""
        return {(q.procedure, q.tool) for q in self._env.store.each(Question, self._env.name) if q.solved}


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


def said(result: Result, say: Prompts) -> str:
    """A result in a few words, for a doubt."""
    if not result.found:
        return result.error or str(say["answering.nothing"])
    shown, rest = ", ".join(map(spelt, result.rows[:_ROWS_SAID])), len(result.rows) - _ROWS_SAID
    return say.text("source.more", shown=shown, rest=f"{rest:,}") if rest > 0 else shown
