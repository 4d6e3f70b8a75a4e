"""Brings in knowledge that exists already, and writes knowledge out as plain files."""

from collections.abc import Callable
from pathlib import Path

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.files import checked_text, home_expanded
from evolve.knowledge.dbt.manifest import manifest_in
from evolve.knowledge.imported import Imported, Secrets, cause_of
from evolve.knowledge.outdating import retire_outdated
from evolve.knowledge.queries import files
from evolve.knowledge.queries.tools import import_queries
from evolve.models.protocol import ModelError
from evolve.sources.database import DatabaseSource
from evolve.store.records import Note, SourceRecord
from evolve.tools.programs import identifier
from evolve.workspace import note_files
from evolve.workspace.dbt_projects import import_dbt
from evolve.workspace.exposure import hidden_values
from evolve.workspace.note_files import MARKER, NoteFiles, source_named_in
from evolve.workspace.resources import Resources


def export_notes(resources: Resources, folder: str | Path, source: str | None) -> list[Path]:
    """Each source gets a folder of its own inside this one."""
    out = resources.folder(checked_text(str(folder), "A folder's name"), "notes")
    taken: set[str] = set()
    planned = []
    for record in resources.records():
        name = record.id if record.id.isidentifier() else identifier(record.id, taken)
        taken.add(name)
        if record in resources.records(source):
            planned.append((NoteFiles(resources.environment(record)), out / name))
    if named := source_named_in(out):
        raise InputError(f"{folder} is the folder of {named}'s notes. Name the folder above it.")
    try:
        for notes, place in planned:
            notes.refuse_to_lose_edits(place)
        return [path for notes, place in planned for path in notes.write(place)]
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None


def import_notes(
    resources: Resources, given: str | Path, source: str | None, read: Callable[[Note], Note]
) -> Imported:
    """`read` is given each note in plain words that the files have changed, once all is saved."""
    path = home_expanded(checked_text(str(given), "A path"))
    try:
        path.stat()
        manifest = manifest_in(path)
        inside = sorted(each for each in path.iterdir() if each.name[0] != ".") if path.is_dir() else []
        exported = [each for each in (path, *inside) if each.is_dir() and (each / MARKER).is_file()]
        queries = _query_files(path)
    except OSError as error:
        raise InputError(f"Cannot read {given}: {error.strerror}.") from None
    if exported:
        folders = [(each, source_named_in(each)) for each in exported]
        # One folder can be given to a source of another name.
        chosen = [(each, name) for each, name in folders if source in (None, name)]
        chosen = chosen or [(each, source or "") for each in exported if len(exported) == 1]
        if not chosen:
            raise InputError(f"{given} has no notes of {source}.")
        return _take_files(resources, [(each, resources.record(name)) for each, name in chosen], read)
    if not (manifest or queries):
        if not any(each.suffix in note_files.SUFFIXES for each in (path, *inside)):
            raise InputError(
                f"{given} is none of: notes in YAML, a dbt project or its manifest.json, and queries in .sql "
                "or .jsonl files. Give a document to `evolve explore`."
            )
        if path.name == MARKER:
            return import_notes(resources, path.parent, source, read)
        return _take_files(
            resources, [(path, resources.record(source or source_named_in(path.parent) or None))], read
        )
    env = resources.environment(_with_tables(resources, source))
    if not isinstance(tables := env.catalog.source, DatabaseSource):
        raise InputError(f"{env.name} is not a database or a workbook, so SQL cannot run on it.")
    if manifest:
        return _settled(env, import_dbt(env, tables, manifest, _secrets(resources, env)))
    known = [query for each in queries for query in files.read_queries(each, tables.views.dialect)]
    done = import_queries(env, tables, known, _secrets(resources, env))
    if len(done.left_out) == len(known) and not done.notes:
        raise InputError("\n".join([f"{given} has no query that can be used.", *done.left_out]))
    return _settled(env, done)


def _settled(before: Environment, done: Imported) -> Imported:
    """Retire the tools that were written for what a column was before, as `notes remove` does."""
    if any(n.source == before.name and n.kind in ("view", "column") for n in (*done.notes, *done.removed)):
        retire_outdated(before)
    return done


def _query_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.suffix.lower() in files.SUFFIXES else []
    shown = (each for each in path.rglob("*") if all(p[0] != "." for p in each.relative_to(path).parts))
    return sorted(each for each in shown if each.suffix.lower() in (".sql", ".jsonl") and each.is_file())


def _take_files(
    resources: Resources, places: list[tuple[Path, SourceRecord]], read: Callable[[Note], Note]
) -> Imported:
    checked, envs, done = [], [], Imported()
    for path, record in places:
        notes = NoteFiles(env := resources.environment(record))
        envs.append(env)
        checked.append((notes, notes.changes_in(path, _secrets(resources, env))))
    with resources.store.transaction():
        for notes, changes in checked:
            for field, items in notes.take(changes):
                getattr(done, field).extend(items)
    for env in envs:
        _settled(env, done)
    for fact in (fact for notes, _ in checked for fact in notes.facts_to_read):
        try:
            done.notes[done.notes.index(fact)] = read(fact.model_copy())
        except (InputError, ModelError) as error:
            done.left_out.append(f"The rules of note {fact.id}, whose words are saved: {cause_of(error)}.")
    return done


def _with_tables(resources: Resources, source: str | None) -> SourceRecord:
    """Beside documents, the one source of tables need not be named."""
    records = resources.records(source)
    tabled = [r for r in records if isinstance(resources.environment(r).catalog.source, DatabaseSource)]
    return tabled[0] if len(tabled) == 1 else resources.record(source)


def _secrets(resources: Resources, env: Environment) -> Secrets:
    """The hidden columns of the sources that it borrows from count too."""
    others = [each for each in resources.records() if each.location in env.record.companions and each.hidden]
    envs = [env, *map(resources.environment, others)]
    return Secrets(
        value
        for each in envs
        if each.record.hidden
        for _, values in hidden_values(each.catalog.source, each.record.hidden)
        for value in values
    )
