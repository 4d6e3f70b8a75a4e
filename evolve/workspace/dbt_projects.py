"""Saves what a dbt project says of a source. A later import renews it, but keeps the owner's decisions."""

from pathlib import Path

from evolve.environment import Environment
from evolve.explorer.definitions import definition_tool
from evolve.knowledge.applying import as_if
from evolve.knowledge.dbt.manifest import read_manifest
from evolve.knowledge.dbt.project import Project
from evolve.knowledge.imported import Imported, Secrets
from evolve.knowledge.renewing import renew
from evolve.sources.database import DatabaseSource
from evolve.store.forms import Definition
from evolve.store.records import Note
from evolve.tools.programs import identifier
from toolstore import Tool


def import_dbt(env: Environment, source: DatabaseSource, manifest: Path, secrets: Secrets) -> Imported:
    project = Project(env, source, read_manifest(manifest), secrets)
    project.read()
    before = {note.id: note for note in env.store.each(Note, env.name)}
    tools = _metric_tools(env, project, before)
    with env.store.transaction():
        renew(env.store, env.name, project.author, project.notes.values())
        after = {note.id: note for note in env.store.each(Note, env.name)}
        removed = [note for key, note in before.items() if key not in after]
        for note in removed:
            if isinstance(note.form, Definition) and env.tools.get(note.form.tool):
                env.tools.retire(note.form.tool, f"{project.author} no longer has its metric")
        env.tools.save(*tools)
    return Imported(
        notes=[note for key, note in after.items() if note != before.get(key)],
        removed=removed,
        tools=[tool.name for tool in tools],
        left_out=list(dict.fromkeys(project.left_out)),
    )


def _metric_tools(env: Environment, project: Project, stored: dict[str, Note]) -> list[Tool]:
    """Those that are new or changed. Their notes are added to the project's."""
    if not (queries := list(project.metric_queries())):
        return []
    settled = {key for key, note in stored.items() if note.author != project.author or note.dropped}
    seen = as_if(env, *(note for key, note in project.notes.items() if key not in settled), surveyed=True)
    tools = []
    for metric, sql, for_period in queries:
        note = project.definition(metric, for_period)
        if note.id in settled:
            continue
        name = identifier(metric.name + " in period" * for_period, ())
        asked = env.catalog.prompts[f"importing.metric.{'in_period' if for_period else 'in_all'}"]
        questions = "\n".join(each.replace("TERM", note.title.lower()) for each in asked)
        body = (
            f"start, end = period.split('/')\n    return data.sql({sql!r}, start=start, end=end)"
            if for_period
            else f"return data.sql({sql!r})"
        )
        code = f"def {name}(data{', period: str' * for_period}):\n    {questions!r}\n    {body}\n"
        with project.leaving_out(f"The metric {metric.name}"):
            earlier = [stored[note.id]] if note.id in stored else []
            tool = definition_tool(seen, code, name, "user", earlier)
            project.notes[note.id] = project.definition(metric, for_period, tool.name)
            if not (old := env.tools.get(tool.name)) or old.code != tool.code or old.retired:
                tools.append(tool)
    return tools
