"""Tests again what rests on a source's rules and definitions, once they have changed."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from evolve.environment import Environment
from evolve.knowledge.glossary import Glossary, environment
from evolve.knowledge.statements import says
from evolve.sources.protocol import Cell
from evolve.store.forms import Definition, DerivedTable, Filter, Reference, Rewrite
from evolve.store.records import Note, Question, SourceRecord, Trajectory, key_of
from evolve.store.store import Store
from evolve.tools.showing import plain_sentence
from toolstore import Example, Tool, ToolStore
from toolstore.records import Retirement, digest

_NO_ANSWER = "its probe finds nothing under the rules as they are now"


def in_force(store: Store, tools: ToolStore, record: SourceRecord) -> dict[str, str]:
    """A digest of what the notes say of each table, of each term, and of each definition's tool."""
    said: dict[str, list[object]] = defaultdict(list)
    for note in (each for each in environment(store, record) if each.status == "holds"):
        if isinstance(form := note.form, Filter | Rewrite | DerivedTable | Reference):
            said[f"table:{_table(form)}"].append(form.model_dump())
        elif isinstance(form, Definition) and (tool := tools.get(form.tool)):
            said[f"tool:{tool.name}"].append(tool.code)
        if (
            note.kind == "definition"
            and note.read_by
            and note.text not in said[f"term:{note.title.casefold()}"]
        ):
            said[f"term:{note.title.casefold()}"].append(note.text)
    return {subject: key_of(parts) for subject, parts in said.items()}


def retest_all(
    store: Store, tools: Callable[[SourceRecord], ToolStore], env: Callable[[SourceRecord], Environment],
    source: str | None = None,
) -> None:  # fmt: skip
    """Only the sources whose notes have changed are opened."""
    for record in store.all(SourceRecord, source):
        if in_force(store, tools(record), record) != record.tested_under:
            retest(env(record))


def retest(env: Environment) -> str:
    """Bring examples and questions up to date, and mark the trajectories whose answers no longer hold.

    It does nothing unless the notes have changed since it last ran. It gives its news, if it has any.
    """
    store, now, then = (
        env.store,
        in_force(env.store, env.tools, env.record),
        env.record.tested_under,
    )
    if now == then:
        return ""
    changed = defaultdict[str, set[str]](set)
    for kind, _, name in (key.partition(":") for key in {*now, *then} if now.get(key) != then.get(key)):
        changed[kind].add(name)
    tester = _Retester(env, changed)
    with env.runner.remembering():
        tools = list(tester.tools())
        env.tools.save(*tools)
        questions, trajectories = tester.questions()
    with store.transaction():
        env.record.tested_under, stored = now, store.get(SourceRecord, env.name) or env.record
        store.save(*questions, *trajectories, stored.model_copy(update={"tested_under": now}))
    counts = {
        "tools give other results": len(tools),
        "questions have other answers": len(questions),
        "trajectories no longer hold": sum(bool(each.outdated) for each in trajectories),
        "trajectories hold again": sum(not each.outdated for each in trajectories),
    }
    said = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return said and f"tested again under the new rules: {said}"


class _Retester:
    """Runs only the code that a changed table, term or tool can reach."""

    def __init__(self, env: Environment, changed: dict[str, set[str]]) -> None:
        self._env, self._runner, self._catalog = env, env.runner, env.catalog
        self._tools, self._tables = changed["tool"], self._reached(changed["table"])
        terms = [
            Note(id=term, source=env.name, kind="definition", title=term, text="", author="")
            for term in changed["term"]
        ]
        notes = environment(env.store, env.record)
        self._terms = Glossary(env.catalog, [*terms, *(note for note in notes if note.kind == "rule")])
        forms = [note.form for note in notes if note.kind == "definition"]
        self._defining = {getattr(form, "tool", "") or getattr(form, "name", "") for form in forms}

    def tools(self) -> Iterator[Tool]:
        """Those whose records change."""
        for tool in self._env.tools.all(self._env.name):
            if term := self._copied_term(tool):
                reason = f'it was written before "{term}" was defined as it is now'
                yield tool.model_copy(update={"retired": Retirement(cause="outdated", reason=reason)})
            elif self._is_reached(tool) and self._catalog.is_usable(tool):
                shown = (each for each in tool.examples if not each.sampled)
                results = [(each, self._runner.call(tool, each.arguments)) for each in shown]
                examples = [
                    Example.of(each.arguments, r.rows, each.question) for each, r in results if not r.error
                ]
                if examples and examples != tool.examples:
                    yield tool.model_copy(update={"examples": examples})

    def questions(self) -> tuple[list[Question], list[Trajectory]]:
        """Those whose records change. A trajectory holds again if its answer comes back."""
        store, questions, trajectories = self._env.store, [], []
        answers: dict[str, tuple[str, str]] = {}
        for question in store.each(Question, self._env.name):
            if question.status not in ("kept", "open") and question.reason != _NO_ANSWER:
                continue
            tool = self._env.tools.get(question.tool) if question.tool else None
            programs = [each for each in (question.finding.probe, tool) if each]
            if not any(self._is_reached(each) or each.retired for each in programs):
                continue
            results = [self._runner.call(each, question.arguments) for each in programs]
            old, new = question.witness or question.rows, results[0].rows if results[0].found else []
            is_same = self._catalog.agree(old, new)
            holds = new and all(self._catalog.agree(result.rows, new) for result in results)
            answers[question.id] = digest(old), digest(old if is_same else new) if holds else ""
            # An answer that the owner gave is never written over.
            is_given = question.origin == "user" and question.witness is not None
            if not is_given and (updated := self._updated(question, old if is_same else new)) != question:
                questions.append(updated)
        for trajectory in store.each(Trajectory, self._env.name) if answers else ():
            if trajectory.question in answers:
                before, now = answers[trajectory.question]
                reached = trajectory.outdated or before
                if (outdated := "" if reached == now else reached) != trajectory.outdated:
                    trajectories.append(trajectory.model_copy(update={"outdated": outdated}))
        return questions, trajectories

    def _updated(self, question: Question, rows: list[list[Cell]]) -> Question:
        new = question.model_copy()
        if not rows:
            return new.reject("probe", _NO_ANSWER)
        if new.status == "rejected":
            new.status, new.stage, new.reason = "kept" if new.attempt else "open", None, ""
        if rows != (new.witness or new.rows):
            new.witness = rows if new.witness else None
            if new.rows:
                new.rows, new.answer = rows, plain_sentence(self._catalog, new.finding.statement, rows)
        return new

    def _copied_term(self, tool: Tool) -> str:
        """A model that wrote a term's meaning into its own code wrote the meaning of that time."""
        if tool.origin in ("builtin", "user") or tool.pinned or self._defining & {*tool.calls, *tool.reads}:
            return ""
        return next((note.title for text in tool.texts() for note in self._terms.touched(text)), "")

    def _is_reached(self, tool: Tool) -> bool:
        reads = {name.lower() for name in tool.reads}
        return bool(self._tables & reads or self._tools & {tool.name, *tool.calls})

    def _reached(self, tables: set[str]) -> set[str]:
        """With the tables that refer to these or are made from them. A borrowed table may have a prefix."""
        forms = [note.form for note in environment(self._env.store, self._env.record)]
        written = [
            (_table(form), form.sql) for form in forms if isinstance(form, Filter | Rewrite | DerivedTable)
        ]
        written += [(join.table.lower(), join.target_table) for join in self._catalog.survey.joins]
        reached = tables | {
            table.name.lower() for table in self._catalog.survey.tables if table.lender and tables
        }
        while more := {name for name, sql in written if any(says(sql, each) for each in reached)} - reached:
            reached |= more
        return reached


def _table(form: Filter | Rewrite | DerivedTable | Reference) -> str:
    return (form.name if isinstance(form, DerivedTable) else form.table).lower()
