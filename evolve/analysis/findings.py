"""Gathers what is worth showing of a source now: charts, kept questions and a model's analysis."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field

from evolve.analysis.charts import Chart, Kind, plan_charts, varied
from evolve.analysis.labels import Label, labels_of
from evolve.answering.answer import ToolCall
from evolve.environment import Environment
from evolve.sources.protocol import Cell, QueryError
from evolve.store.analyses import Analysis, Exhibit
from evolve.store.records import CampaignRecord, ProbeRecord, Question
from evolve.tools.programs import quoted, tool_source
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result
from toolstore import Tool
from toolstore.records import digest, filled

Topic = Literal["analysis", Kind, "questions", "examples"]

_WANTED: dict[Kind, int] = {"totals": 4, "trends": 4, "breakdowns": 6, "leaders": 2}
_LATEST_QUESTIONS, _EXAMPLES = 24, 6
_TRIED_FOR_EACH = 3
_ROWS_SHOWN = 500


class Finding(BaseModel):
    """One question that is worth asking of a source, with its answer."""

    topic: Topic
    section: str = ""
    """In a model's analysis, the heading that it stands under."""
    title: str
    question: str
    note: str = ""
    rows: list[list[Cell]]
    columns: list[str]
    labels: list[Label]
    total_rows: int
    call: ToolCall | None
    code: str = ""
    """The program of a chart that no stored tool gives. Its `call` is then null."""
    digest: str = Field(default="", exclude=True)
    answer_of: str = Field(default="", exclude=True)


class Sentence(BaseModel):
    text: str
    calls: list[ToolCall]
    """Its figures are in what these give."""


class Summary(BaseModel):
    """What matters most, in a model's words."""

    model: str = ""
    sentences: list[Sentence] = []
    outdated: int = 0
    """How many sentences are withheld, since the results behind them have changed."""


class Findings:
    """The findings of a source in one state. Each query and each call is run once."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self._results: dict[tuple[str, str], Result] = {}

    def all(self) -> list[Finding]:
        """The model's analysis comes first, and nothing is shown twice."""
        analysis = self._analysis()
        placed = [each for each in analysis.exhibits if each.section] if analysis else []
        planned = filter(None, map(self._of_exhibit, placed))
        found: dict[tuple[str, str], Finding] = {}
        for each in (*planned, *self.standard()):
            found.setdefault((each.digest, "" if each.total_rows > 1 else each.question), each)
        return list(found.values())

    def standard(self) -> list[Finding]:
        """Those that need no analyst. There are none until a campaign has learnt the source."""
        env = self.env
        tools = {tool.name: tool for tool in env.tools.all(env.name) if env.catalog.is_usable(tool)}
        if not tools:
            return []
        plain = {_fingerprint(t): t for t in tools.values() if t.examples and not t.parameters}
        charts = [self._of_chart(chart, result, plain) for chart, result in self._charts]
        kept = [each for each in env.store.each(Question, env.name) if each.status == "kept" and each.tool]
        answers = filter(None, map(self._of_question, reversed(kept[-_LATEST_QUESTIONS:])))
        return [*charts, *answers, *islice(self._examples(tools), _EXAMPLES)]

    def summary(self) -> Summary:
        if (analysis := self._analysis()) is None:
            return Summary()
        now = [self._of_exhibit(each) for each in analysis.exhibits]
        holding = {
            at: f.call
            for at, f in enumerate(now)
            if f and f.call and f.digest == analysis.exhibits[at].digest
        }
        sentences = [
            Sentence(text=point.text, calls=[holding[at] for at in point.exhibits])
            for point in analysis.points
            if holding.keys() >= set(point.exhibits)
        ]
        outdated = len(analysis.points) - len(sentences)
        return Summary(model=analysis.model, sentences=sentences, outdated=outdated)

    def of_tool(self, topic: Topic, question: str, tool: Tool, arguments: dict[str, Any]) -> Finding | None:
        if not (result := self._call(tool, arguments)).found:
            return None
        return self._finding(
            topic, question, ToolCall(tool=tool.name, arguments=arguments), tool.code, result
        )

    @cached_property
    def _charts(self) -> list[tuple[Chart, Result]]:
        planned, shown = plan_charts(self.env.catalog), []
        for kind, wanted in _WANTED.items():
            tried = islice(varied([each for each in planned if each.kind == kind]), _TRIED_FOR_EACH * wanted)
            results = ((chart, self._query(chart.sql)) for chart in tried)
            shown += list(islice((each for each in results if _is_telling(*each)), wanted))
        return shown

    def _of_chart(self, chart: Chart, result: Result, plain: dict[object, Tool]) -> Finding:
        """It links to the stored tool that reads, does and gives the same, if there is one."""
        query = ParsedQuery(chart.sql, self.env.catalog.survey)
        code = tool_source("chart", [], chart.question, f"return data.sql({quoted(chart.sql)})")
        stored = plain.get((digest(result.rows), frozenset(query.reads()), _totals(query.operations())))
        call = ToolCall(tool=stored.name, arguments={}) if stored else None
        finding = self._finding(chart.kind, chart.question, call, code, result)
        return finding.model_copy(update={"title": chart.title, "note": chart.note})

    def _of_question(self, question: Question) -> Finding | None:
        tool = self.env.tools.get(question.tool)
        if tool is None or not (result := self._call(tool, question.arguments)).found:
            return None
        if result.read_prose:  # The tool gives passages, and the answer is a span of one.
            read = " ".join(str(cell) for row in result.rows for cell in row).casefold()
            if not any(str(cell).casefold() in read for row in question.rows for cell in row):
                return None
            result = Result(question.rows, [""] * len(question.rows[0]), read_prose=True)
        call = ToolCall(tool=tool.name, arguments=question.arguments)
        finding = self._finding("questions", question.text, call, tool.code, result)
        return finding.model_copy(update={"answer_of": question.id})

    def _of_exhibit(self, exhibit: Exhibit) -> Finding | None:
        if exhibit.answer_of:
            asked = self.env.store.get(Question, exhibit.answer_of)
            found = self._of_question(asked) if asked and asked.status == "kept" else None
        else:
            tool = self.env.tools.get(exhibit.tool)
            found = self.of_tool("analysis", exhibit.question, tool, exhibit.arguments) if tool else None
        placed = {"topic": "analysis", "section": exhibit.section, "title": exhibit.title}
        return found.model_copy(update=placed) if found else None

    def _examples(self, tools: dict[str, Tool]) -> Iterator[Finding]:
        """Of the probes that a kind of source writes itself, as for documents and functions."""
        probes = [each for each in self.env.store.each(ProbeRecord, self.env.name) if not each.query]
        probes.sort(key=lambda each: each.cost)
        for probe in probes[: _TRIED_FOR_EACH * _EXAMPLES]:
            # A description with a full stop in it was cut from running text, and makes a poor title.
            if (tool := tools.get(probe.id)) and tool.examples and ". " not in tool.description:
                arguments = tool.examples[0].arguments
                if found := self.of_tool("examples", filled(tool.description, arguments), tool, arguments):
                    yield found

    def _finding(
        self, topic: Topic, question: str, call: ToolCall | None, code: str, result: Result
    ) -> Finding:
        rows = result.rows[:_ROWS_SHOWN]
        labels = labels_of(self.env.catalog, code, result.columns, rows)
        for label in labels if result.read_prose else []:
            label.amount = False
        return Finding(
            topic=topic,
            title=question,
            question=question,
            rows=[
                [a.codes.get(str(cell), cell) for a, cell in zip(labels, row, strict=False)] for row in rows
            ],
            columns=[label.text for label in labels],
            labels=labels,
            total_rows=len(result.rows),
            call=call,
            code="" if call else code,
            digest=digest(result.rows),
        )

    def _analysis(self) -> Analysis | None:
        made = filter(None, (each.analysis for each in self.env.store.each(CampaignRecord, self.env.name)))
        return max(made, key=lambda each: each.at, default=None)

    def _call(self, tool: Tool, arguments: dict[str, Any]) -> Result:
        if (key := (tool.code, repr((arguments, tool.retired)))) not in self._results:
            self._results[key] = self.env.runner.call(tool, arguments)  # Nobody asked, so it may not act.
        return self._results[key]

    def _query(self, sql: str) -> Result:
        """No model wrote it, so it needs no sandbox."""
        try:
            answer = self.env.catalog.source.answer("sql", [sql], {})
        except QueryError as error:
            return Result(error=str(error))
        return Result(answer.value, list(answer.columns))


def _fingerprint(tool: Tool) -> object:
    return tool.examples[0].digest, frozenset(tool.reads), _totals(tool.operations)


def _totals(operations: set[str] | list[str]) -> frozenset[str]:
    return frozenset(operations) & {"sum", "avg", "count"}


def _is_telling(chart: Chart, result: Result) -> bool:
    """Bars that are all alike say nothing."""
    return result.found and (chart.kind == "totals" or len({row[-1] for row in result.rows}) > 1)
