"""How a capable model reads the owner's words: it writes all their rules and tools, and mends what fails."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evolve.environment import Environment
from evolve.explorer.definitions import definition_tool
from evolve.explorer.reading import Reading
from evolve.knowledge.glossary import Glossary
from evolve.knowledge.statements import Statement, says
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Task, complete
from evolve.prompts.code_blocks import fenced
from evolve.solver.policies.policy import Policy
from evolve.store.forms import Citation, Definition, DerivedTable, Form
from evolve.store.records import Note
from evolve.tools.programs import ProgramError

_TURNS = 3
_CHARACTERS_A_CALL = 4_000
_FORM: TypeAdapter[Form] = TypeAdapter(Form)


class Coder:
    """Makes notes and tools of a model's entries. It takes none whose sentence the owner did not write."""

    def __init__(
        self, reading: Reading, policy_for: Callable[[Environment], Policy], known: Sequence[Note]
    ) -> None:
        """`known` are the definitions from other notes and documents, which new ones may build on."""
        self._reading, self._policy_for, self._known = reading, policy_for, known
        self._prompts = reading.env.catalog.prompts

    def read(self, statements: Sequence[Statement]) -> Task[None]:
        for part in _parts(statements):
            yield from self._read(part)
        self._note_needs()

    def _read(self, statements: Sequence[Statement]) -> Task[None]:
        reading, subject = self._reading, " ".join(each.text for each in statements)
        policy = self._policy_for(reading.so_far())
        known = [*self._known, *(note for note in reading.notes.values() if note.kind == "definition")]
        messages = self._prompts.messages(
            "knowledge.read", overview=policy.tables_and_rules(subject), api=policy.materials.overview.api,
            passages=statements,
            known=policy.defined(known, reading.tools),
        )  # fmt: skip
        before, failed = len(reading.faults), list[tuple[str, str]]()
        for turn in range(_TURNS):
            reply = yield from complete(Call("read", messages))
            made = dict(reading.notes)
            del reading.faults[before:]
            refused = self._take(reply.text if reply.finish == "stop" else "", statements)
            mendable = reading.faults[before:]
            # What the model has given up on is still reported.
            new = [
                n.citation.sentence for key, n in reading.notes.items() if n.citation and n != made.get(key)
            ]
            answered = {*new, *(sentence for sentence, _ in (*mendable, *refused)), ""}
            failed = [*(each for each in failed if each[0] not in answered), *refused, *mendable]
            if not (mendable and reply.text) or turn == _TURNS - 1:
                break
            mend = self._prompts.text(
                "knowledge.read.mend", faults=[f'"{each}": {why}' if each else why for each, why in mendable],
                overview=self._policy_for(reading.so_far()).tables_and_rules(subject),
            )  # fmt: skip
            messages = (*messages, Message("assistant", reply.text), Message("user", mend))
        reading.faults[before:] = failed

    def _take(self, reply: str, statements: Sequence[Statement]) -> list[tuple[str, str]]:
        """Add what the reply holds. Gives the sentences that, by the model's word, name nothing here."""
        reading, refused, definitions = self._reading, [], []
        if (entries := _entries(reply)) is None:
            reading.fault("", "the reply held no whole JSON list of entries")
        for entry in entries or []:
            quoted, term = str(entry.get("sentence", "")), " ".join(str(entry.get("term", "")).split())
            if not (citation := next(filter(None, (each.cite(quoted) for each in statements)), None)):
                reading.fault("", f"the owner did not write {quoted[:200]!r}")
            elif entry.get("form") == "none":
                refused.append(
                    (citation.sentence, str(entry.get("why", "it names nothing here")).rstrip("."))
                )
            elif form := self._form(entry, citation, term):
                if isinstance(form, Definition):
                    definitions.append((form.tool, citation, term))
                else:
                    reading.add(form, citation, term)
        code = "\n\n".join(block for _, block in fenced(reply) if "def " in block and block[:1] not in "[{")
        env = reading.so_far() if definitions else reading.env
        for function, citation, term in definitions:
            try:
                tool = definition_tool(env, code, function, reading.author, reading.replaced)
            except ProgramError as error:
                reading.fault(citation.sentence, f"{function}: {error}")
            else:
                reading.tools[tool.name] = tool
                reading.add(Definition(tool=tool.name), citation, term)
        return refused

    def _form(self, entry: dict[str, Any], citation: Citation, term: str) -> Form | None:
        try:
            form = _FORM.validate_python({key: value for key, value in entry.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            self._reading.fault(citation.sentence, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
            return None
        if isinstance(form, Definition | DerivedTable) and not term:
            self._reading.fault(citation.sentence, 'the entry needs its "term"')
            return None
        return form

    def _note_needs(self) -> None:
        """A definition needs those whose tables or tools its code uses, and those that its sentence says."""
        notes = [*self._known, *self._reading.notes.values()]
        glossary = Glossary(self._reading.env.catalog, notes)
        for note in self._reading.notes.values():
            if isinstance(note.form, Definition):
                code = self._reading.tools[note.form.tool].code
                names = {
                    each.id: getattr(each.form, "name", "") or getattr(each.form, "tool", "")
                    for each in notes
                }
                used = [key for key, name in names.items() if name and key != note.id and says(code, name)]
                note.form.needs = list(dict.fromkeys([*used, *(each.id for each in glossary.needs(note))]))


def _entries(reply: str) -> list[dict[str, Any]] | None:
    for text in (*(block for _, block in fenced(reply)), reply[max(reply.find("["), 0) :]):
        try:
            found = json.JSONDecoder(strict=False).raw_decode(text)[0]
        except (ValueError, RecursionError):
            continue
        if isinstance(found, list) and all(isinstance(entry, dict) for entry in found):
            return found
    return None


def _parts(statements: Sequence[Statement]) -> Iterator[list[Statement]]:
    part: list[Statement] = []
    for statement in statements:
        if part and sum(len(each.text) for each in (*part, statement)) > _CHARACTERS_A_CALL:
            yield part
            part = []
        part.append(statement)
    yield from filter(None, [part])
