"""An analysis that needs no question: which stored tools tell most about a source, and what they give."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel

from evolve.answering.answer import ToolCall
from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.grammar.shapes import columns_of, group_of, head_of, path_of
from evolve.query.tree import Query, is_ranking, place_of
from evolve.sources.protocol import Cell, Survey, Table
from evolve.store.records import ProbeRecord, Question
from evolve.tools.results import Result
from evolve.workspace.resources import Resources, own_errors
from toolstore import Tool
from toolstore.records import filled

Topic = Literal["totals", "trends", "breakdowns", "leaders", "questions", "examples"]

_WANTED: dict[Topic, int] = {"totals": 4, "trends": 4, "breakdowns": 6, "leaders": 4, "examples": 8}
_LATEST_QUESTIONS = 24
_TRIED_FOR_EACH = 3
_AVERAGES_COMPARED = 24
_ROWS_SHOWN = 500
_READABLE_GROUPS, _READABLE_NUMBERS = 40, 12
_FRESH_SECONDS = 60


class Finding(BaseModel):
    """One question that is worth asking of a source, with its answer."""

    topic: Topic
    question: str
    rows: list[list[Cell]]
    columns: list[str]
    total_rows: int
    call: ToolCall | None
    """Null for a question whose program could not become a tool."""


@dataclass(frozen=True)
class _Candidate:
    """A stored tool that might give a finding. The cheapest are tried first."""

    tool: Tool
    cost: float
    subjects: tuple[str, ...]
    """What it is about. A plan avoids saying much of one thing."""
    compares_averages: bool = False


class Findings:
    """Chooses the stored tools that tell most about a source, and runs them."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        # An app asks again every few seconds while a campaign runs.
        self._results: dict[tuple[str, str], Result] = {}
        self._emptied, self._source = time.monotonic(), object()

    @own_errors()
    def of(self, source: str) -> list[Finding]:
        """The findings of the tools that are stored so far. There are more as a campaign goes on."""
        env = self._resources.environment(self._resources.record(source))
        # A source that has changed is another object, and two sources may have tools with the same code.
        if env.catalog.source is not self._source or time.monotonic() - self._emptied > _FRESH_SECONDS:
            self._results, self._emptied, self._source = {}, time.monotonic(), env.catalog.source
        tools = {tool.name: tool for tool in env.tools.all(env.name) if tool.examples}
        found = []
        for topic, candidates in _plan(env, tools).items():
            tried = islice(_varied(self._by_contrast(env, candidates)), _TRIED_FOR_EACH * _WANTED[topic])
            results = (self._finding(env, topic, candidate.tool) for candidate in tried)
            found += list(islice(filter(None, results), _WANTED[topic]))
        kept = [question for question in env.store.each(Question, env.name) if question.status == "kept"]
        return found + [_of_question(q, tools.get(q.tool)) for q in reversed(kept[-_LATEST_QUESTIONS:])]

    def _by_contrast(self, env: Environment, candidates: list[_Candidate]) -> list[_Candidate]:
        """Groups whose averages differ are news, and those whose averages agree are not."""
        averages = sorted((each for each in candidates if each.compares_averages), key=lambda each: each.cost)
        weighed = [
            replace(each, cost=each.cost + 1 - 3 * _contrast(self._result(env, each.tool).rows))
            for each in averages[:_AVERAGES_COMPARED]
        ]
        return weighed + [each for each in candidates if not each.compares_averages]

    def _result(self, env: Environment, tool: Tool) -> Result:
        arguments = tool.examples[0].arguments
        if (key := (tool.code, repr(arguments))) not in self._results:
            self._results[key] = env.runner.call(tool, arguments)  # Nobody asked for it, so it may not act.
        return self._results[key]

    def _finding(self, env: Environment, topic: Topic, tool: Tool) -> Finding | None:
        arguments, result = tool.examples[0].arguments, self._result(env, tool)
        if result.error or not result.found or not _is_telling(topic, result.rows):
            return None
        rows, columns = _in_words(env.catalog, tool, result)
        return Finding(
            topic=topic,
            question=filled(tool.description, arguments),
            rows=rows,
            columns=columns,
            total_rows=len(result.rows),
            call=ToolCall(tool=tool.name, arguments=arguments),
        )


def _plan(env: Environment, tools: dict[str, Tool]) -> dict[Topic, list[_Candidate]]:
    planned: dict[Topic, list[_Candidate]] = defaultdict(list)
    tables = {table.name: table for table in env.catalog.survey.tables if not table.lender}
    for probe in env.store.each(ProbeRecord, env.name):
        if (tool := tools.get(probe.id)) is None or env.catalog.missing(tool):
            continue
        if not probe.query:
            planned["examples"].append(_Candidate(tool, probe.cost, tuple(tool.reads)))
            continue
        query = Query.from_json(probe.query)
        if query.table in tables and (topic := _topic(query, table := tables[query.table])):
            cost = probe.cost + _dullness(query, table, env.catalog.survey)
            compares = topic == "breakdowns" and head_of(query) == "avg_by"
            planned[topic].append(_Candidate(tool, cost, _subjects(query), compares))
    return {topic: planned[topic] for topic in _WANTED}


def _topic(query: Query, table: Table) -> Topic | None:
    head, group = head_of(query), group_of(query)
    if query.where:
        return "leaders" if head == "list" and list(map(is_ranking, query.where)) == [True] else None
    if head in ("count", "sum", "avg"):
        return "totals"
    if group and head in ("count_by", "sum_by", "avg_by"):
        return "trends" if table.column(group.column).role in ("date", "year") else "breakdowns"
    return "leaders" if head == "leader" else None


def _subjects(query: Query) -> tuple[str, ...]:
    """Its columns, what it ranks by, its head and its table."""
    group = [place.column] if (place := group_of(query)) else []
    ranked_by = [
        path[-1].other_table if (path := path_of(each)) else place_of(each).column for each in query.where
    ]
    names = (f"{query.table}.{name}" for name in (*columns_of(query), *group, *ranked_by))
    return *names, head_of(query), query.table


def _dullness(query: Query, table: Table, survey: Survey) -> float:
    """The large tables hold the events, and a chart wants neither two points nor hundreds."""
    cost: float = 2.5 * (1 - (table.rows / max(1, *(each.rows for each in survey.tables))) ** 0.25)
    cost += (head_of(query) == "count_by") / 2
    if (group := group_of(query)) is None:
        return cost
    column = table.column(group.column)
    return cost + (
        (group.period != "month") if column.role == "date" else 2 * (column.distinct > _READABLE_GROUPS)
    )


def _varied(candidates: list[_Candidate]) -> Iterator[_Candidate]:
    """The cheapest first, where each subject costs more once it has been used."""
    used, left = Counter[str](), list(candidates)
    while left:
        best = min(left, key=lambda each: each.cost + sum(used[name] for name in each.subjects) / 2)
        left.remove(best)
        used.update(best.subjects)
        yield best


def _in_words(catalog: Catalog, tool: Tool, result: Result) -> tuple[list[list[Cell]], list[str]]:
    """The first rows with the words for their codes, and the headings with the columns' labels."""
    read = [catalog.columns[name] for name in tool.reads if name in catalog.columns]
    rows, headings = [list(row) for row in result.rows[:_ROWS_SHOWN]], list(result.columns)
    for at, field in enumerate(tool.result if len(tool.result) == len(headings) else []):
        if column := catalog.columns.get(field.domain):
            headings[at] = column.label or headings[at]
            for row in rows:
                row[at] = column.codes.get(str(row[at]), row[at])
        elif column := next((c for c in read if c.label and field.name.partition("_")[2] == c.name), None):
            headings[at] = f"{field.name.partition('_')[0]} {column.label}"
    return rows, headings


def _contrast(rows: list[list[Any]]) -> float:
    """How far the groups' amounts differ, from 0 to 1."""
    values = [row[-1] for row in rows if isinstance(row[-1], int | float)]
    return min(1.0, (max(values) - min(values)) / max(map(abs, values))) if any(values) else 0.0


def _is_telling(topic: Topic, rows: list[list[Any]]) -> bool:
    if (
        topic == "breakdowns"
        and len(rows) > _READABLE_NUMBERS
        and not any(isinstance(row[0], str) for row in rows)
    ):
        return False  # Bars that are named by ids say nothing.
    if topic in ("trends", "breakdowns"):
        return len({row[-1] for row in rows}) > 1
    return topic != "leaders" or len(rows) == 1


def _of_question(question: Question, tool: Tool | None) -> Finding:
    width = len(question.rows[0]) if question.rows else 0
    named = tool is not None and len(tool.result) == width
    return Finding(
        topic="questions",
        question=question.text,
        rows=question.rows[:_ROWS_SHOWN],
        columns=[field.name for field in tool.result] if tool and named else ["value"] * width,
        total_rows=len(question.rows),
        call=ToolCall(tool=question.tool, arguments=question.arguments) if question.tool else None,
    )
