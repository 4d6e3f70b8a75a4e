"""Lets the owner read and correct what is known of a source, give rules, and settle proposals."""

import builtins
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from evolve.curation.retesting import retest_all
from evolve.environment import Environment
from evolve.errors import InputError
from evolve.explorer import interpret
from evolve.files import checked_text
from evolve.knowledge.checking import check
from evolve.knowledge.entries import note_in
from evolve.knowledge.imported import Imported
from evolve.knowledge.outdating import retire_outdated
from evolve.knowledge.proposals import is_settled, open_proposals
from evolve.knowledge.statements import bearing, in_words
from evolve.knowledge.withdrawing import made_from, withdraw
from evolve.models.protocol import ModelError
from evolve.notebook import LONGEST_PROCEDURE, note_of
from evolve.sources.tabular import tables_of
from evolve.store.forms import Citation, Definition, Form, Rewrite
from evolve.store.records import Note, SourceRecord
from evolve.store.store import payer_of
from evolve.workspace import importing
from evolve.workspace.answering import Models, campaign_models, listed
from evolve.workspace.opened import UnavailableError
from evolve.workspace.resources import Resources, own_errors

_LONGEST_NOTE = 2_000


class Notes:
    """What `workspace.notes` offers. Each change tests again what rests on it."""

    def __init__(self, resources: Resources, changed: Callable[[], None]) -> None:
        self._resources = resources
        self._changed = changed

    def list(self, source: str | None = None) -> builtins.list[Note]:
        """A proposal that one of the owner's rules has settled is left out."""
        self._resources.records(source)
        notes = [note for note in self._resources.store.each(Note, source) if not note.dropped]
        return [note for note in notes if not (note.status == "proposed" and is_settled(note, notes))]

    def proposals(self, source: str | None = None) -> builtins.list[Note]:
        """Those that wait to be accepted or refused."""
        return open_proposals(self.list(source))

    def made_from(self, key: str) -> builtins.list[Note]:
        """The rules, meanings and definitions that cite a note or a document."""
        return made_from(self._resources.store, self._get(key))

    @own_errors()
    def add(self, text: str, source: str | None = None, *, model: Models = None) -> Note:
        """A model turns the rules that it states into notes that run. Its `evidence` says how that went."""
        text = checked_text(text, "A note", _LONGEST_NOTE)
        note = note_of(self._meant(text, source).id, "fact", text, "user")
        return self._read(note, model)

    @own_errors()
    def edit(self, key: str, text: str, *, model: Models = None) -> Note:
        """The new text takes the place of all that the old one gave, unless it states a rule that fails."""
        note = self._get(key)
        text = checked_text(text, "A note", LONGEST_PROCEDURE if note.kind == "procedure" else _LONGEST_NOTE)
        if note.kind == "document":
            raise InputError(f"Edit {note.title} itself, and run `evolve explore` to read it again.")
        if note.kind in ("lesson", "principle", "procedure"):
            self._resources.store.save(note := note.model_copy(update={"text": text, "author": "user"}))
            self._changed()
            return note
        if note.kind == "fact":
            return self._read(
                Note(id=note.id, source=note.source, kind="fact", text=text, author="user"), model
            )
        return self._read(note_of(note.source, "fact", text, "user"), model, instead_of=note)

    @own_errors()
    def add_form(self, form: Form, source: str | None = None) -> Note:
        """Add a meaning, a view or a rule that runs as it stands. No model reads it."""
        env = self._resources.environment(self._resources.record(source))
        return self._keep_form(env, note_in(env, form.model_dump()))

    @own_errors()
    def edit_form(self, key: str, form: Form) -> Note:
        """Change how a note runs. It is then the owner's, and no campaign undoes it."""
        note = self._get(key)
        if type(form) is not type(note.form):
            raise InputError("A note keeps its kind of form. Remove it, and add another.")
        env = self._resources.environment(self._resources.record(note.source))
        text = in_words(env.catalog.prompts, form) or note.text
        changes = {"form": form, "text": text, "author": "user", "status": "holds"}
        return self._keep_form(env, note.model_copy(update=changes))

    @own_errors()
    def remove(self, key: str) -> Note:
        """It stays removed when a later campaign finds the same thing. What was made from it goes with it."""
        note = self._get(key)
        record = self._resources.record(note.source)
        before = None
        with suppress(UnavailableError):
            before = self._resources.environment(record) if note.kind in ("view", "column") else None
        withdraw(self._resources.store, self._resources.tools(record), [_as_owners(note)])
        if before:
            retire_outdated(before)
        self._after_change()
        return note.model_copy(update={"dropped": True})

    @own_errors()
    def accept(self, key: str) -> Note:
        """Let a proposal hold. One that was refused can still be accepted."""
        note = self._proposal(key, "refused")
        record = self._resources.record(note.source)
        note = _as_owners(note).model_copy(update={"status": "holds"})
        check(before := self._resources.environment(record), note)
        self._resources.store.save(note)
        if note.kind == "view":
            retire_outdated(before)
        self._after_change()
        return note

    def refuse(self, key: str) -> Note:
        """It is not proposed again."""
        self._resources.store.save(note := self._proposal(key).model_copy(update={"status": "refused"}))
        self._changed()
        return note

    @own_errors()
    def export(self, folder: str | Path, source: str | None = None) -> builtins.list[Path]:
        """Write the notes as plain files, which `import_from` reads back."""
        return importing.export_notes(self._resources, folder, source)

    @own_errors()
    def import_from(self, path: str | Path, source: str | None = None, *, model: Models = None) -> Imported:
        """Bring in exported notes, a dbt project, or known-good SQL. A model reads only new plain words."""
        done = importing.import_notes(self._resources, path, source, lambda note: self._read(note, model))
        self._after_change()
        return done

    def _keep_form(self, env: Environment, note: Note) -> Note:
        if isinstance(note.form, Definition):
            raise InputError("A definition is changed in plain words, from which a model makes its tool.")
        if note.kind == "rule" and not note.citation:  # Only a rule that cites the owner settles a proposal.
            note.citation = Citation(origin="the owner", sentence=note.text)
        note.evidence = check(env, note)
        self._resources.store.save(note)
        if isinstance(note.form, Rewrite):
            retire_outdated(env)
        self._after_change()
        return note

    def _read(self, note: Note, model: Models, instead_of: Note | None = None) -> Note:
        resources, record = self._resources, self._resources.record(note.source)
        try:
            env = resources.environment(record)
        except UnavailableError:
            return self._keep_unread(note, record, instead_of, interpret.WAITS)
        if not tables_of(env.catalog.source):
            return self._keep_unread(note, record, instead_of, "")
        # A model that was named must work. The campaign's may well be out of reach.
        gateway = resources.gateway(listed(model) or ["none"], env.settings)
        text, trouble = interpret.text_of(note, instead_of), ""
        try:
            if not model:
                gateway = resources.gateway(campaign_models(env, needed=False), env.settings)
            gateway.payer = payer_of("curate", env.name)
            reading = interpret.interpreted(env, gateway, text)
        except (InputError, ModelError) as error:
            if model:
                raise
            gateway, trouble = resources.gateway(["none"], env.settings), f"No model could read it: {error}"
            reading = interpret.interpreted(env, gateway, text)
        earlier = [*made_from(resources.store, note), *filter(None, [instead_of])]
        if (
            reading.faults
            and any(each.form for each in earlier)
            and not any(n.form for n in reading.notes.values())
        ):
            raise InputError(f"{' '.join(interpret.faults(reading))} The note is unchanged.")
        with resources.store.transaction():
            withdraw(resources.store, env.tools, [_as_owners(instead_of)] if instead_of else [])
            interpret.keep(env, text, reading, trouble)
        with suppress(ModelError):  # What rests on the note waits for the next campaign, then.
            list(interpret.read_owners_words(resources.environment(record), gateway, only_unread=True))
        self._after_change()
        return self._get(note.id)

    def _keep_unread(self, note: Note, record: SourceRecord, instead_of: Note | None, evidence: str) -> Note:
        store, note.evidence = self._resources.store, evidence
        with store.transaction():
            gone = [*made_from(store, note), *([_as_owners(instead_of)] if instead_of else [])]
            withdraw(store, self._resources.tools(record), gone)
            store.save(note)
        self._changed()
        return note

    def _after_change(self) -> None:
        self._changed()
        with suppress(UnavailableError):  # The next campaign or export does it.
            retest_all(self._resources.store, self._resources.tools, self._resources.environment)

    def _meant(self, text: str, source: str | None) -> SourceRecord:
        """Of several sources, the one whose own tables the note speaks of most."""
        records, scores = self._resources.records(source), {}
        for record in records if len(records) > 1 else []:
            with suppress(UnavailableError):
                catalog = self._resources.environment(record).catalog
                scores[record.id] = bearing(catalog, text, [t for t in catalog.kind.tables if not t.lender])
        best = [name for name, score in scores.items() if score == max(scores.values()) > 0]
        return self._resources.record(best[0] if len(best) == 1 else source)

    def _proposal(self, key: str, *also: str) -> Note:
        if (note := self._get(key)).status not in ("proposed", *also):
            undo = " `evolve notes remove` takes it back." if note.status == "holds" else ""
            raise InputError(
                f"Note {key} is no open proposal: it {note.status.replace('refused', 'was refused')}.{undo}"
            )
        return note

    def _get(self, key: str) -> Note:
        if (note := self._resources.store.get(Note, checked_text(key, "An id"))) is None or note.dropped:
            raise InputError(f"There is no note {key}. `evolve notes list` shows their ids.")
        return note


def _as_owners(note: Note) -> Note:
    """Once the owner has decided on what a model read, a later reading leaves it alone."""
    return note.model_copy(update={"author": "user"}) if note.citation and note.read_by else note
