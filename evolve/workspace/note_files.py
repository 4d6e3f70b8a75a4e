"""Writes a source's notes to a folder of plain files, and takes back what the owner has changed there.

The source's record keeps a digest of each entry as it was last written or read. So only what was changed in
the files counts, and a note that was learnt since is not taken for one that the owner deleted.
"""

import ast
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.explorer.definitions import definition_tool
from evolve.explorer.interpret import text_of
from evolve.files import read_text, replacing
from evolve.knowledge.applying import as_if, through, with_notes
from evolve.knowledge.checking import check_among
from evolve.knowledge.entries import HEADINGS, as_yaml, entry_of, file_of, note_in, read_entries
from evolve.knowledge.imported import HOLDS_A_SECRET, Imported, Secrets, cause_of
from evolve.knowledge.proposals import is_settled, names_in
from evolve.knowledge.statements import in_words
from evolve.knowledge.withdrawing import made_from, withdraw
from evolve.sources.tabular import tables_of
from evolve.store.forms import Citation, Definition, Meaning
from evolve.store.masking import MASK, texts_of
from evolve.store.records import Note, SourceRecord, key_of
from evolve.tools.programs import ProgramError, parse, restated
from toolstore.private import private_folder

MARKER = "evolve.yaml"
"""It names the source, and says that the folder holds all of its notes."""
SUFFIXES = (".yaml", ".yml")
_MARKER_HEADING = """\
The notes of one source. Edit them, and run `evolve notes import` on this folder. An entry that you delete
# is removed from the store. A new entry needs no `id`."""


@dataclass
class _Filed:
    """A note as the files have it."""

    note: Note
    code: str
    digest: str
    place: str = ""


class Changes(NamedTuple):
    """What the owner has done to the files."""

    path: Path
    is_whole: bool
    filed: dict[str, _Filed]
    changed: list[_Filed]
    gone: list[Note]


class NoteFiles:
    """One source's notes, and their files."""

    def __init__(self, env: Environment) -> None:
        self._env, self._prompts = env, env.catalog.prompts
        self._stored = {note.id: note for note in env.store.each(Note, env.name)}
        self._last = env.record.filed
        self._now = {each.note.id: each for each in self._fit_to_file()}
        self.facts_to_read: list[Note] = []
        """The owner's own words that `take` has changed. A model has yet to read them."""

    def refuse_to_lose_edits(self, folder: Path) -> None:
        if not (folder.is_dir() and any(folder.iterdir())):
            return
        if source_named_in(folder) != self._env.name:
            raise InputError(f"{folder} holds other files. Name another folder.")
        there = _digests(self._read(folder))
        if there not in (self._last, _digests(self._now)):
            raise InputError(
                f"{folder} has changes that this store has not imported. Run `evolve notes import` on it "
                "first, or export to another folder."
            )

    def write(self, folder: Path) -> list[Path]:
        files = {folder / MARKER: f"# {_MARKER_HEADING}\nsource: {json.dumps(self._env.name)}\n"}
        for name, heading in HEADINGS.items():
            notes = [each.note for each in self._now.values() if file_of(each.note) == name]
            files[folder / name] = as_yaml(heading, [entry_of(self._prompts, note) for note in notes])
        for each in self._now.values():
            if isinstance(each.note.form, Definition):
                files[folder / "definitions" / f"{each.note.form.tool}.py"] = each.code
        # The entries of the owner's own files were imported, and now stand in the usual ones.
        earlier = {*_note_files(folder), *self._code_files(folder)} if folder.is_dir() else set()
        for path, text in files.items():
            if not path.parent.is_dir():
                private_folder(path.parent)
            with replacing(path) as file:
                file.write(text)
        for path in earlier - files.keys():
            path.unlink()
        self._remember(_digests(self._now))
        return list(files)

    def changes_in(self, path: Path, secrets: Secrets) -> Changes:
        """Each is checked, and none is saved yet. Only a whole folder can remove notes."""
        filed, is_whole = self._read(path), (path / MARKER).is_file()
        changed = [self._as_edited(each) for each in filed.values() if self._is_changed(each)]
        gone = [
            self._now[key].note for key in self._last if is_whole and key in self._now and key not in filed
        ]
        for each in changed:
            if secrets.are_in([each.note.text, each.note.form, each.code]):
                raise _fault(each.place, HOLDS_A_SECRET)
        self._check(changed, gone, path)
        return Changes(path, is_whole, filed, changed, gone)

    def take(self, changes: Changes) -> Imported:
        """Save all of them, or none."""
        store, (path, is_whole, filed, changed, gone) = self._env.store, changes
        with store.transaction():
            store.save(*(each.note for each in changed))
            # Once the owner has decided on a note, a later reading leaves it alone.
            withdraw(store, self._env.tools, [n.model_copy(update={"author": "user"}) for n in gone])
            tools = self._make_tools(changed, path) if changed or gone else []
            self._remember(_digests(filed) if is_whole else self._last | _digests(filed))
        after = {note.id: note for note in store.each(Note, self._env.name)}
        self.facts_to_read = [
            note for note in (after[each.note.id] for each in changed) if self._is_unread(note)
        ]
        newer = [
            f"{each.place}: note {key} has changed in the store since, and stays as it is there."
            for key, each in filed.items()
            if each.digest == self._last.get(key) != (self._now[key].digest if key in self._now else "")
            and (key in self._now or key not in self._stored or self._stored[key].dropped)
        ]
        return Imported(
            notes=[after[each.note.id] for each in changed if not after[each.note.id].dropped],
            removed=[after[key] for key, note in self._stored.items() if after[key].dropped > note.dropped],
            tools=tools,
            left_out=newer,
        )

    def _fit_to_file(self) -> Iterator[_Filed]:
        """Not what each `explore` finds anew, nor what is about a column that has since been hidden."""
        hidden = {name.rpartition(".")[2].lower() for name in self._env.record.hidden or []}
        paths = {name.lower() for name in self._env.record.hidden or []}
        stale = {each.note for each in self._env.catalog.survey.stale}
        for note in self._stored.values():
            if note.dropped or note.author == "survey" or note.kind == "document":
                continue
            if note.status == "proposed" and is_settled(note, self._stored.values()):
                continue
            code = self._code(note)
            form = " ".join(texts_of(note.form))
            path = f"{getattr(note.form, 'table', '')}.{getattr(note.form, 'column', '')}".lower()
            unused = note.id in stale or note.status != "holds"
            if path in paths or (unused and hidden & names_in(form)):
                continue
            is_masked = MASK in code or (MASK in form and not isinstance(note.form, Meaning))
            if not is_masked and (code or not isinstance(note.form, Definition)):
                yield self._filed(note, code)

    def _code(self, note: Note) -> str:
        """A definition's function, with each question that it answers in its docstring."""
        tool = self._env.tools.get(note.form.tool) if isinstance(note.form, Definition) else None
        if not tool or tool.retired:
            return ""
        questions = list(dict.fromkeys([tool.description, *tool.phrasings]))
        docstring = "\n    ".join([*questions, *[""] * (len(questions) > 1)])
        return restated(tool.code, tool.name, tool.name, docstring)

    def _filed(self, note: Note, code: str, place: str = "") -> _Filed:
        return _Filed(
            note, code, key_of(entry_of(self._prompts, note), code and ast.dump(parse(code))), place
        )

    def _read(self, path: Path) -> dict[str, _Filed]:
        filed: dict[str, _Filed] = {}
        for file in _note_files(path) if path.is_dir() else [path]:
            for place, entry in read_entries(file):
                with _naming(place):
                    note, code = note_in(self._env, entry), ""
                    if note.id in filed:
                        raise InputError(f"it repeats the entry, or the id, at {filed[note.id].place}")
                    if (other := self._env.store.get(Note, note.id)) and other.source != note.source:
                        raise InputError(f"its id belongs to a note of {other.source}. Leave it out")
                    if isinstance(note.form, Definition):
                        if not note.form.tool.isidentifier():
                            raise InputError("`tool` must be the name of a Python function")
                        code = read_text(place := str(file.parent / "definitions" / f"{note.form.tool}.py"))
                with _naming(place):
                    filed[note.id] = self._filed(note, code, place)
        return filed

    def _code_files(self, folder: Path) -> Iterator[Path]:
        forms = [note.form for note in self._stored.values()]
        names = {f"{form.tool}.py" for form in forms if isinstance(form, Definition)}
        return (path for path in folder.glob("definitions/*.py") if path.name in names)

    def _is_changed(self, filed: _Filed) -> bool:
        now = self._now.get(filed.note.id)
        return filed.digest not in (self._last.get(filed.note.id), now and now.digest)

    def _as_edited(self, filed: _Filed) -> _Filed:
        note, earlier = filed.note, self._now.get(filed.note.id)
        if earlier:
            was = earlier.note
            if (note.form, note.title, filed.code) != (was.form, was.title, earlier.code) or (
                note.text != was.text and not isinstance(note.form, Meaning)
            ):
                note.author = "user"
            if note.status != was.status and note.citation and note.read_by:
                note.author = "user"
            if note.form != was.form and note.text == was.text:  # Those words are no longer true.
                note.text = in_words(self._prompts, note.form) or note.text
            note.tried, note.helped, note.digest = was.tried, was.helped, was.digest
            note.evidence = was.evidence if note.form == was.form else ""
        elif note.kind == "fact" and note.read_by:  # What it gave comes with it, from another store.
            note.digest = text_of(note).digest
        if note.kind == "rule" and note.author == "user" and not note.citation:
            note.citation = Citation(origin="a file of notes", sentence=note.text)
        return filed

    def _check(self, changed: list[_Filed], gone: list[Note], path: Path) -> None:
        """Try each note among all that would hold after the import."""
        source, running = tables_of(self._env.catalog.source), [each for each in changed if each.note.form]
        if not source:
            if running:
                raise _fault(running[0].place, f"{self._env.name} has no tables that it could run on")
            return
        ended = [*gone, *(made for note in gone for made in made_from(self._env.store, note))]
        notes = with_notes(self._env, [each.note for each in changed])
        notes = [n for n in notes if n.status == "holds" and all(n.id != each.id for each in ended)]
        stale = {each.note: each for each in through(source, notes).stale}
        plain = [note for note in notes if not isinstance(note.form, Meaning)]
        for each in sorted(running, key=lambda each: each.note.id not in stale):
            note = each.note
            is_sound = isinstance(note.form, Meaning) and not note.form.codes and note.id not in stale
            if note.status != "refused" and not isinstance(note.form, Definition) and not is_sound:
                with _naming(each.place):
                    found = check_among(source, [*plain, *[note] * (note not in plain)], note)
                    note.evidence = (note.status == "proposed" and note.evidence) or found
        for key in stale.keys() - {each.note for each in source.stale}:
            if key:
                raise _fault(str(path), f"note {key} would no longer run: {stale[key].reason}")

    def _make_tools(self, changed: list[_Filed], path: Path) -> list[str]:
        """Save the changed definitions' tools, and make sure that the others still run."""
        store, tools, names = self._env.store, self._env.tools, []
        edited = {each.note.id: each for each in changed}
        for key in edited.keys() & self._now.keys():
            old, new = self._now[key].note.form, edited[key].note
            if isinstance(old, Definition) and (old.tool, "holds") != (
                getattr(new.form, "tool", ""),
                new.status,
            ):
                tools.retire(old.tool, f'the definition of "{new.title}" was changed or removed')
        held = [n for n in store.each(Note, self._env.name) if n.status == "holds" and not n.dropped]
        if not (definitions := [(n, n.form.tool) for n in held if isinstance(n.form, Definition)]):
            return []
        env = as_if(self._env, surveyed=True)
        for note, name in definitions:
            earlier, filed = self._now.get(note.id), edited.get(note.id)
            if filed and not (earlier and (earlier.code, earlier.note.form) == (filed.code, note.form)):
                with _naming(filed.place):
                    taken = tools.get(name)
                    if taken and not taken.retired and not (earlier and earlier.code):
                        raise InputError(f"another tool is already called {name}")
                    tool = definition_tool(env, filed.code, name, "user", [note])
                    if tool.name != name or (taken and taken.source != env.name):
                        raise InputError(f"its tool cannot be called {name}")
                tools.save(tool)
                names.append(name)
            elif (kept := tools.get(name)) and not kept.retired and kept.examples:
                before, after = (b.runner.call(kept, kept.examples[0].arguments) for b in (self._env, env))
                if after.error and not before.error:
                    raise _fault(str(path), f'the definition of "{note.title}" would fail: {after.error}')
        return names

    def _is_unread(self, note: Note) -> bool:
        is_owners = note.kind == "fact" and note.author == "user" and not note.dropped
        return is_owners and note.digest != text_of(note).digest

    def _remember(self, digests: dict[str, str]) -> None:
        store = self._env.store
        with store.transaction():
            if (record := store.get(SourceRecord, self._env.name)) and record.filed != digests:
                store.save(record.model_copy(update={"filed": digests}))


def source_named_in(folder: Path) -> str:
    if not (folder / MARKER).is_file():
        return ""
    return next((str(entry.get("source", "")) for _, entry in read_entries(folder / MARKER)), "")


def _note_files(folder: Path) -> list[Path]:
    """Rules come first, so that a new store has them in the same order."""
    files = [each for each in folder.iterdir() if each.suffix in SUFFIXES and each.name[0] != "."]
    return sorted((each for each in files if each.name != MARKER), key=lambda f: (f.name != "rules.yaml", f))


def _digests(filed: dict[str, _Filed]) -> dict[str, str]:
    return {key: each.digest for key, each in filed.items()}


def _fault(place: str, cause: str) -> InputError:
    return InputError(f"{place}: {cause}. Nothing was changed.")


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except (InputError, ProgramError) as error:
        raise _fault(place, cause_of(error)) from None
