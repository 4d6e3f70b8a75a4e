"""What a campaign gains with no model: notes from the survey, and tools from built-in probes."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from string import Template

from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.interpret import read_owners_words
from evolve.explorer.naming import name_columns
from evolve.knowledge.hidden_rows import weigh_hidden_rows
from evolve.knowledge.renewing import mend_traps, read_comments
from evolve.knowledge.suggesting import propose_rules
from evolve.models.gateway import Gateway
from evolve.notebook import note_of
from evolve.query.entities import Entity
from evolve.sources.dialects import quote
from evolve.sources.kind import ToolProbe
from evolve.store.records import Note, ProbeRecord
from evolve.store.store import Store
from evolve.tools.adding import module_tools
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import identifier, name_for, starter_name, tool_source
from evolve.tools.runner import Runner
from toolstore import Example, Tool
from toolstore.records import filled

_ARGUMENTS_TRIED = 6

Study = Callable[[Environment, Gateway], Iterable[str]]
"""Learns notes about a source, saves them, and gives its news for the user."""

STUDIES: list[Study] = [
    read_comments,
    mend_traps,
    weigh_hidden_rows,
    propose_rules,
    read_owners_words,
    name_columns,
]
"""Each is done for every source before the next begins, and sees what was learnt so far."""


def learn(env: Environment, probes: BuiltinProbes) -> Iterator[list[Tool]]:
    """Yields the new tools a few at a time, as they are stored. What an earlier run stored is skipped."""
    _note_the_survey(env.catalog, env.store, probes.grammar.entities)
    _ = env.catalog.values  # The index of values is stored, so that the first question need not build it.
    yield _starter_tools(env.runner) + _probe_tools(ToolMaker(env.runner), env.store)
    yield from probes.make_tools()


def _starter_tools(runner: Runner) -> list[Tool]:
    catalog, new = runner.catalog, []
    for module in catalog.kind.starter_modules:
        tools = module_tools(
            runner, inspect.getsource(module), "builtin", lambda job: starter_name(job, catalog.name)
        )
        new += [tool for tool in tools if runner.tools.get(tool.name) is None]
    runner.tools.save(*new)
    return new


def _probe_tools(maker: ToolMaker, store: Store) -> list[Tool]:
    """The tools of the probes that the kind of source writes itself."""
    catalog, stored, tools, records = maker.runner.catalog, maker.runner.tools, [], []
    if not (probes := list(catalog.kind.tool_probes())):
        return []
    taken, bodies = stored.names(), {_body(tool.code) for tool in stored.all(catalog.name, retired=True)}
    needless = catalog.prompts["words.needless_in_names"].split()
    for probe in probes:
        name = identifier(probe.name, taken) if probe.name else name_for(probe.phrasings[0], needless, taken)
        if _body(probe.body) not in bodies and (tool := _tool(maker, probe, name)):
            taken.add(name)
            tools.append(tool)
            if probe.cost is not None:
                records.append(ProbeRecord(id=name, source=catalog.name, query={}, cost=probe.cost))
    with store.transaction():
        stored.save(*tools)
        store.save(*records)
    return tools


def _tool(maker: ToolMaker, probe: ToolProbe, name: str) -> Tool | None:
    """The probe as an unsaved tool, or None if it finds nothing."""
    description, runner = probe.description or probe.phrasings[0], maker.runner
    tool = Tool(
        name=name,
        code=tool_source(name, probe.parameters, description, probe.body.replace("\n", "\n    ")),
        description=description,
        source=runner.catalog.name,
        parameters=probe.parameters,
        phrasings=probe.phrasings,
        group=probe.group,
        origin="builtin",
    )
    required = [each for each in tool.parameters if each.required]
    for arguments in () if probe.untried else maker.trials.arguments(required, name, _ARGUMENTS_TRIED):
        if (result := runner.call(tool, arguments)).found:
            question = filled(probe.phrasings[0], arguments) if probe.phrasings else ""
            tool.examples = [Example.of(arguments, result.rows, question)]
            maker.describe(tool, result)
            maker.note_errors(tool, lambda given: runner.call(tool, given))
            break
    tool.result = probe.result or tool.result
    tool.reads, tool.operations = sorted({*tool.reads, *probe.reads}), probe.operations
    return tool if tool.examples or probe.untried else None


def _body(code: str) -> tuple[str, ...]:
    return tuple(code.rpartition('"""')[2].split())


def _note_the_survey(catalog: Catalog, store: Store, entities: dict[str, Entity]) -> None:
    """Note join paths and traps. A user's corrections stay, and outdated notes are dropped."""
    measured = [note_of(catalog.name, "fact", text, "survey") for text in _facts(catalog, entities)]
    known = {note.id: note for note in store.each(Note, catalog.name)}
    holding = {note.id for note in measured}
    outdated = [note for note in known.values() if note.author == "survey" and note.id not in holding]
    store.save(
        *(note for note in measured if note.id not in known),
        *(note.model_copy(update={"dropped": True}) for note in outdated),
    )


def _facts(catalog: Catalog, entities: dict[str, Entity]) -> Iterator[str]:
    def say(kind: str, table: str, column: str, **parts: object) -> str:
        table, column = (quote(name, catalog.survey.dialect) for name in (table, column))
        return Template(catalog.prompts[f"readings.notes.{kind}"]).substitute(
            parts, table=table, column=column
        )

    for join in catalog.survey.joins:
        target = catalog.in_sql(f"{join.target_table}.{join.target_column}")
        also = " AND ".join(
            " = ".join(map(catalog.in_sql, (f"{join.table}.{own}", f"{join.target_table}.{other}")))
            for own, other in join.also
        )
        yield say("composite_join" if also else "join", join.table, join.column, target=target, also=also)
    for name, entity in entities.items():
        if entity.repeats:
            yield say("repeats", thing=entity.noun, table=name, column=entity.identity[0])
        for column in entity.having("measure"):
            if column.stored_as_text:
                yield say("as_text", table=name, column=column.name)
            if (share := column.nulls / entity.table.rows) >= 0.2:
                yield say("missing", table=name, column=column.name, percent=round(100 * share))
