"""Keeps the tools that were written for a column's stored values from giving wrong answers under its view."""

from collections.abc import Iterable, Iterator

from evolve.environment import Environment
from evolve.knowledge.applying import as_if
from evolve.sources.protocol import Column
from evolve.store.forms import Rewrite
from evolve.store.records import Note, ProbeRecord
from toolstore import Tool
from toolstore.records import Retirement, digest

_NUMBERS = ("integer", "real")


def yielding_to_the_owner(env: Environment, notes: Iterable[Note]) -> Iterator[Note]:
    """A new view is only proposed if it would change what one of the owner's own tools gives."""
    own = [tool for tool in env.tools.all(env.name) if tool.origin == "user" or tool.pinned]
    for note in notes:
        if isinstance(form := note.form, Rewrite) and not env.store.get(Note, note.id):
            reading = (tool for tool in own if f"{form.table}.{form.column}" in tool.reads)
            if tool := next((each for each in reading if _differs(each, env, as_if(env, note))), None):
                note.status = "proposed"
                note.evidence = f"Your tool {tool.name} would give other rows. {note.evidence}"
        yield note


def retire_outdated(before: Environment) -> list[Tool]:
    """Retire the tools that the notes saved since this environment was opened would make wrong."""
    if not (tools := [t for t in before.tools.all(before.name) if t.origin != "user" and not t.pinned]):
        return []
    after = as_if(before, surveyed=True)
    was, now = before.catalog.columns, after.catalog.columns
    recast = {path for path in was.keys() & now.keys() if _use(was[path]) != _use(now[path])}
    changed = {path for path in was.keys() & now.keys() if was[path] != now[path]}
    retired = []
    for tool in tools:
        if tool.origin == "builtin":
            # Its query is still right, unless it takes the column's old values or adds them up.
            adds = {"sum", "avg"}.intersection(tool.operations)
            used = {each.column for each in tool.parameters} | {
                p for p in tool.reads if adds and p in was and was[p].role == "measure"
            }
            paths = recast & used
        else:
            paths = changed.intersection(tool.reads)
            paths = paths if paths and _differs(tool, before, after) else set()
        if paths:
            reason = f"it was written for {min(paths)} as that was read before"
            retired.append(tool.model_copy(update={"retired": Retirement(cause="outdated", reason=reason)}))
    with before.store.transaction():
        before.tools.save(*retired)
        for tool in retired:  # Its probe may then be made again.
            before.store.remove(ProbeRecord, tool.name)
    return retired


def _use(column: Column) -> object:
    return column.type in _NUMBERS or column.type, column.role == "measure", column.split_into


def _differs(tool: Tool, one: Environment, other: Environment) -> bool:
    results = ([env.runner.call(tool, each.arguments) for env in (one, other)] for each in tool.examples)
    return any((a.error, digest(a.rows)) != (b.error, digest(b.rows)) for a, b in results)
