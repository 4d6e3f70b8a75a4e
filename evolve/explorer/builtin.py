"""Turns the grammar's probes into tools."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from evolve.environment import Environment
from evolve.grammar.sampling import Grammar
from evolve.grammar.statements import statements
from evolve.query.schema import Schema
from evolve.query.tree import Query
from evolve.query.writer import write
from evolve.query.written import WrittenQuery
from evolve.sources.engines.deadline import TimeUpError
from evolve.sources.engines.results import Limits
from evolve.sources.protocol import QueryError
from evolve.sources.sampling import DRAWN_ROWS
from evolve.sources.survey.profiles import LARGE_ROWS
from evolve.store.records import ProbeRecord
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import name_for, tool_source
from evolve.tools.results import Access, Result
from evolve.tools.runner import Runner
from toolstore import Example, Tool
from toolstore.records import filled

_PROBES_PER_TABLE, _MOST_PROBES = 400, 2_500
# Beside the composer, a stored tool adds most where things that have names are related.
_FEWEST, _MOST_OF_FEW = 80, 900
_FEW_PER_TABLE, _FEW_PER_RELATION, _FEW_PER_RELATION_IF_NAMED = 40, 10, 60
_ARGUMENTS_TRIED = 8
_COMMITTED_TOGETHER = 250


@dataclass(frozen=True)
class Found:
    """A probe's tool, with arguments for which it finds these rows."""

    tool: Tool
    arguments: dict[str, Any]
    rows: list[list[Any]]


class BuiltinProbes:
    """Runs the grammar's queries on one source, and stores as tools those that find something."""

    def __init__(self, env: Environment, maker: ToolMaker) -> None:
        self._env = env
        self._maker = maker

    @cached_property
    def grammar(self) -> Grammar:
        return Grammar(Schema(self._env.catalog))

    def make_tools(self) -> Iterator[list[Tool]]:
        """Yields each batch once it is stored. Probes that an earlier run stored are skipped."""
        env = self._env
        if not env.catalog.survey.dialect:
            return
        self.renew_tools()
        done = set(self._stored_queries().values())
        sampled = [(cost, query) for cost, query in self._sample() if query not in done]
        taken = env.tools.names()
        stored = env.tools.all(env.name, retired=True)
        by_body = {_body(t): t for t in stored if not (t.retired and t.retired.cause == "outdated")}
        needless = env.catalog.prompts["words.needless_in_names"].split()
        for start in range(0, len(sampled), _COMMITTED_TOGETHER):
            tools, probes, stop = {}, [], None
            try:
                for cost, query in sampled[start : start + _COMMITTED_TOGETHER]:
                    if (finding := self._tried(query, None)) is None or self._is_borrowed(
                        found := finding.tool
                    ):
                        continue
                    tool = by_body.setdefault(_body(found), found)
                    if tool is found:
                        name = name_for(tool.description, needless, taken)
                        tool.code, tool.name = tool.code.replace("def probe(", f"def {name}(", 1), name
                        taken.add(name)
                        probes.append(ProbeRecord(id=name, source=env.name, query=query.to_json(), cost=cost))
                    elif set(found.phrasings) <= set(tool.phrasings):
                        continue
                    tool.phrasings = list(dict.fromkeys([*tool.phrasings, *found.phrasings]))
                    tools[tool.name] = tool
            except (TimeUpError, KeyboardInterrupt) as error:
                stop = error  # What was found until then is kept.
            with env.store.transaction():
                env.tools.save(*tools.values())
                env.store.save(*(probe for probe in probes if probe.id in tools))
            if stop:
                raise stop
            yield list(tools.values())

    def _sample(self) -> list[tuple[float, Query]]:
        """A number that the user sets buys probes of every kind."""
        settings, catalog = self._env.settings, self._env.catalog
        if settings.explorer.probes is not None:
            return self.grammar.sample(settings.explorer.probes, seed=0)
        entities = self.grammar.entities.values()
        if not (settings.solver.compose and catalog.prompts["composing.phrases"]):
            return self.grammar.sample(min(_MOST_PROBES, _PROBES_PER_TABLE * len(entities)), seed=0)
        few = sum(
            _FEW_PER_TABLE
            + len(e.relations) * (_FEW_PER_RELATION_IF_NAMED if e.labels else _FEW_PER_RELATION)
            for e in entities
        )
        return self.grammar.sample(min(_MOST_OF_FEW, max(_FEWEST, few)), seed=0, sparing=True)

    def renew_tools(self) -> None:
        """Give each stored probe's tool the SQL that its query is written as now. Its name stays."""
        env, queries, renewed = self._env, self._stored_queries(), []
        for tool in env.tools.all(env.name, retired=True):
            written = tool.name in queries and tool.origin == "builtin" and self._written(queries[tool.name])
            if written and written.body != _body(tool) and self._renew(tool, written):
                renewed.append(tool)
        env.tools.save(*renewed)

    def _renew(self, tool: Tool, written: WrittenQuery) -> bool:
        if {each.name for each in written.parameters} != {each.name for each in tool.parameters}:
            return False
        runner = self._env.runner.for_trials(written.sql)
        results = [_run(runner, written.sql, example.arguments) for example in tool.examples]
        if any(result.error for result in results):
            return False
        tool.code = tool_source(tool.name, tool.parameters, tool.description, written.body)
        for at, (example, result) in enumerate(zip(tool.examples, results, strict=True)):
            tool.examples[at] = Example.of(
                example.arguments, result.rows, example.question, runner is not self._env.runner
            )
            self._maker.describe(tool, result)
        return True

    def _stored_queries(self) -> dict[str, Query]:
        """By the names of their tools."""
        probes = self._env.store.each(ProbeRecord, self._env.name)
        return {probe.id: Query.from_json(probe.query) for probe in probes if probe.query}

    def _is_borrowed(self, tool: Tool) -> bool:
        """It reads only another source's tables, and is that source's to make."""
        tables = [table for table in self._env.catalog.survey.tables if table.name in tool.reads]
        return bool(tables) and all(table.lender for table in tables)

    def stored(self, tool: Tool) -> Tool | None:
        """The stored tool that runs the same query."""
        return next((other for other in self._env.tools.like(tool) if _body(other) == _body(tool)), None)

    def find(self, query: Query, preferred: dict[str, Any] | None = None) -> Found | None:
        """The probe as an unsaved tool, with arguments for which it finds something, and the true rows."""
        found = self._tried(query, preferred)
        if found is None or not (example := found.tool.examples[0]).sampled:
            return found
        result = self.run(query, found.arguments)
        found.tool.examples = [Example.of(found.arguments, result.rows, example.question)]
        return Found(found.tool, found.arguments, result.rows) if result.found else None

    def _tried(self, query: Query, preferred: dict[str, Any] | None) -> Found | None:
        """As `find`, but large tables are sampled. The example then says so, and the rows are no answer."""
        if (written := self._written(query)) is None:
            return None
        env, sql = self._env, written.sql
        runner = env.runner.for_trials(sql)
        drawn = list(self._maker.trials.arguments(written.parameters, sql, _ARGUMENTS_TRIED))
        inherited = [
            {name: (preferred or {}).get(name, value) for name, value in each.items()} for each in drawn
        ]
        inherited = [each for each in inherited if preferred and len(set(each.values())) == len(each)]
        for arguments in (*inherited, *drawn):
            if (result := _run(runner, sql, arguments)).error:
                return None
            if result.found and result.rows != [[0]]:
                break
        else:
            return None
        if (is_sampled := runner is not env.runner) and self._lists_too_many(query, result):
            return None
        phrasings = statements(query, written, env.catalog.prompts)
        question = filled(phrasings[0], arguments)
        tool = Tool(
            name="probe",
            code=tool_source("probe", written.parameters, phrasings[0], written.body),
            description=phrasings[0],
            source=env.name,
            parameters=written.parameters,
            phrasings=phrasings,
            examples=[Example.of(arguments, result.rows, question, is_sampled)],
            group=query.table,
            origin="builtin",
        )
        self._maker.describe(tool, result)
        self._maker.note_errors(tool, partial(_run, runner, sql))
        return Found(tool, arguments, result.rows)

    def _lists_too_many(self, query: Query, of_sample: Result) -> bool:
        """Whether the whole table would give more rows than a result may have."""
        rows, table = of_sample.rows, self.grammar.schema.tables[query.table]
        scale = table.rows / DRAWN_ROWS if table.rows > LARGE_ROWS else 1
        is_merged = query.limit or (
            len(rows) < DRAWN_ROWS / 2 and (query.groups or "DISTINCT" in of_sample.queries[0])
        )
        return len(rows) > 1 and not is_merged and len(rows) * scale > Limits.rows

    def run(self, query: Query, arguments: dict[str, Any]) -> Result:
        """The result is an error if the source no longer has what the query names."""
        written = self._written(query)
        return (
            _run(self._env.runner, written.sql, arguments)
            if written
            else Result(error="the probe does not fit the source")
        )

    def _written(self, query: Query) -> WrittenQuery | None:
        try:
            return write(query, self.grammar.schema)
        except LookupError:
            return None


def _run(runner: Runner, sql: str, arguments: dict[str, Any]) -> Result:
    """The grammar wrote this query, not a model, so it needs no sandbox."""
    try:
        answer = runner.catalog.source.answer("sql", [sql], arguments)
    except QueryError as error:
        return Result(error=str(error))
    return Result(answer.value, list(answer.columns), accesses=[Access("sql", [sql], arguments)])


def _body(tool: Tool) -> str:
    return tool.code.rstrip().rpartition("\n")[2].strip() if tool.origin == "builtin" else tool.code
