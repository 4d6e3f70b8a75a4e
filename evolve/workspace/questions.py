"""Shows the store's questions, and takes a user's own."""

import builtins
from pathlib import Path
from typing import Any

from evolve.answers import is_empty
from evolve.errors import InputError
from evolve.files import QuestionLine, question_line, read_questions
from evolve.store.records import Question, Trajectory, key_of
from evolve.workspace.identity import named_source
from evolve.workspace.resources import Resources


class Questions:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    def list(self, status: str | None = None, source: str | None = None) -> builtins.list[Question]:
        self._resources.records(source)
        return [q for q in self._resources.store.each(Question, source) if status in (None, q.status)]

    def show(self, key: str) -> dict[str, Any]:
        """A question by its id or the start of it, with its ancestors, other wordings and searches."""
        everything = {question.id: question for question in self.list()}
        found = [question for name, question in everything.items() if name.startswith(key)]
        if len(found) != 1:
            raise InputError(f"{len(found) or 'No'} questions have an id that starts with {key}.")
        question, lineage = found[0], found[:]
        while lineage[0].parent:
            lineage.insert(0, everything[lineage[0].parent])
        others = [
            q
            for q in everything.values()
            if q is not question and q.finding.key and q.finding.key == question.finding.key
        ]
        searches = self._resources.store.each(Trajectory, question.source)
        return {
            **question.model_dump(),
            "lineage": [each.model_dump(include={"id", "text", "operation", "depth"}) for each in lineage],
            "wordings": [
                each.model_dump(include={"id", "text", "status", "stage", "reason"}) for each in others
            ],
            "trajectories": [each.model_dump() for each in searches if each.question == question.id],
        }

    def add(self, question: str, answer: Any = None, source: str | None = None) -> Question:
        """The next campaign solves it first. An answer is its witness; without one it needs a strong vote."""
        return self._add([question_line({"question": question, "answer": answer})], source)[0]

    def add_file(self, file: str | Path, source: str | None = None) -> builtins.list[Question]:
        return self._add(read_questions(file), source)

    def _add(self, lines: builtins.list[QuestionLine], source: str | None) -> builtins.list[Question]:
        store, records = self._resources.store, self._resources.records(source)
        added = {}
        for line in lines:
            text = " ".join(line.question.split())
            if line.answer is not None and is_empty(line.answer):
                raise InputError(f'The answer to "{text}" is empty, and an empty result is never right.')
            name = (named_source(records, line.source) or self._resources.record(source)).id
            new = Question(id=key_of(name, text), source=name, text=text, origin="user", witness=line.answer)
            earlier = store.get(Question, new.id)
            settled = earlier and earlier.solved and new.witness in (None, earlier.witness)
            added[new.id] = earlier if earlier and settled else new
        store.save(*added.values())
        return list(added.values())
