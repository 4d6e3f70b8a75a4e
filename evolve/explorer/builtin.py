"""Turns the grammar's probes into tools."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from evolve.grammar.composition import Grammar
from evolve.grammar.entities import find_entities
from evolve.grammar.query import Query
from evolve.grammar.reading import readings
from evolve.grammar.sql import SqlWriter
from evolve.sources.protocol import QueryError
from evolve.store.records import ProbeRecord
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import name_for, quoted, tool_source
from evolve.tools.results import Access, Result
from evolve.workbench import Workbench
from toolstore import Example, Tool
from toolstore.records import filled

_PROBES_PER_TABLE = 400
_MOST_PROBES = 2_500
_ARGUMENTS_TRIED = 8
_COMMITTED_TOGETHER = 250


@dataclass(frozen=True)
class Found:
    tool: Tool
    arguments: dict[str, Any]
    rows: list[list[Any]]


class BuiltinProbes:
    def __init__(self, bench: Workbench, maker: ToolMaker) -> None:
        self._bench = bench
        self._maker = maker

    @cached_property
    def grammar(self) -> Grammar:
        bench = self._bench
        return Grammar(find_entities(bench.catalog.survey, bench.catalog.prompts, bench.tools.embedder))

    def make_tools(self) -> Iterator[list[Tool]]:
        """Yields each batch once it is stored. Probes that an earlier run stored are skipped."""
        bench = self._bench
        if not bench.catalog.survey.dialect:
            return
        budget = bench.settings.explorer.probes
        if budget is None:
            budget = min(_MOST_PROBES, _PROBES_PER_TABLE * len(self.grammar.entities))
        probed = bench.store.each(ProbeRecord, bench.name)
        done = {Query.model_validate(probe.query) for probe in probed if probe.query}
        sampled = [(cost, query) for cost, query in self.grammar.sample(budget, seed=0) if query not in done]
        taken = bench.tools.names()
        by_body = {_body(tool): tool for tool in bench.tools.all(bench.name, retired=True)}
        needless = bench.catalog.prompts["words.needless_in_names"].split()
        for start in range(0, len(sampled), _COMMITTED_TOGETHER):
            tools, probes = {}, []
            for cost, query in sampled[start : start + _COMMITTED_TOGETHER]:
                if (finding := self.find(query)) is None or self._is_borrowed(finding.tool):
                    continue
                tool = by_body.setdefault(_body(finding.tool), finding.tool)
                if tool is finding.tool:
                    name = name_for(tool.description, needless, taken)
                    tool.code, tool.name = tool.code.replace("def probe(", f"def {name}(", 1), name
                    taken.add(name)
                    probes.append(
                        ProbeRecord(id=name, source=bench.name, query=query.model_dump(), cost=cost)
                    )
                elif set(finding.tool.phrasings) <= set(tool.phrasings):
                    continue
                tool.phrasings = list(dict.fromkeys([*tool.phrasings, *finding.tool.phrasings]))
                tools[tool.name] = tool
            with bench.store.transaction():
                bench.tools.save(*tools.values())
                bench.store.save(*probes)
            yield list(tools.values())

    def _is_borrowed(self, tool: Tool) -> bool:
        """It reads only another source's tables, and is that source's to make."""
        tables = [table for table in self._bench.catalog.survey.tables if table.name in tool.reads]
        return bool(tables) and all(table.lender for table in tables)

    def stored(self, tool: Tool) -> Tool | None:
        """The stored tool that runs the same query."""
        return next((other for other in self._bench.tools.like(tool) if _body(other) == _body(tool)), None)

    def find(self, query: Query, preferred: dict[str, Any] | None = None) -> Found | None:
        """The probe as an unsaved tool, with arguments for which it finds something."""
        bench, entities = self._bench, self.grammar.entities
        writer = SqlWriter(entities, bench.catalog.survey.dialect)
        sql = writer.write(query)
        drawn = list(self._maker.trials.arguments(writer.parameters, sql, _ARGUMENTS_TRIED))
        inherited = [
            {name: (preferred or {}).get(name, value) for name, value in each.items()} for each in drawn
        ]
        inherited = [each for each in inherited if preferred and len(set(each.values())) == len(each)]
        for arguments in (*inherited, *drawn):
            if (result := self._run(sql, arguments)).error:
                return None
            if result.found and result.rows != [[0]]:
                break
        else:
            return None
        phrasings = readings(query, entities, writer.slots, bench.catalog.prompts)
        passed = "".join(f", {parameter.name}={parameter.name}" for parameter in writer.parameters)
        question = filled(phrasings[0], arguments)
        tool = Tool(
            name="probe",
            code=tool_source(
                "probe", writer.parameters, phrasings[0], f"return data.sql({quoted(sql)}{passed})"
            ),
            description=phrasings[0],
            source=bench.name,
            parameters=writer.parameters,
            phrasings=phrasings,
            examples=[Example.of(arguments, result.rows, question)],
            group=query.table,
            origin="builtin",
        )
        self._maker.describe(tool, result)
        self._maker.note_errors(tool, partial(self._run, sql))
        return Found(tool, arguments, result.rows)

    def run(self, query: Query, arguments: dict[str, Any]) -> Result:
        """An error, if the source no longer has what the query names."""
        try:
            sql = SqlWriter(self.grammar.entities, self._bench.catalog.survey.dialect).write(query)
        except (LookupError, StopIteration):
            return Result(error="the probe does not fit the source")
        return self._run(sql, arguments)

    def _run(self, sql: str, arguments: dict[str, Any]) -> Result:
        """The grammar wrote this query, not a model, so it needs no sandbox."""
        try:
            answer = self._bench.catalog.source.answer("sql", [sql], arguments)
        except QueryError as error:
            return Result(error=str(error))
        return Result(answer.value, list(answer.columns), accesses=[Access("sql", [sql], arguments)])


def _body(tool: Tool) -> str:
    return tool.code.rstrip().rpartition("\n")[2] if tool.origin == "builtin" else tool.code
