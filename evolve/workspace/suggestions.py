"""What to ask next: questions that stored tools answer, about what an answer found."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from evolve.analysis.charts import plan_charts, things_of, varied
from evolve.answering.answer import Answer
from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.language.plurals import plural
from evolve.query.schema import Schema
from evolve.sources.protocol import QueryError
from evolve.workspace.resources import Resources, own_errors
from toolstore import Tool
from toolstore.records import filled

_NEIGHBOURS = 24
_TRIED_FOR_EACH = 3
# Values of these domains say nothing of what they belong to.
_LOOSE_DOMAINS = ("", "number", "text")


@own_errors()
def next_questions(resources: Resources, answer: Answer, count: int) -> list[str]:
    """Each has been run, and finds something other than the answer. The standard charts fill up the list."""
    if not count:
        return []
    env = resources.environment(resources.record(answer.source))
    asked, chosen = {answer.question.casefold()}, list[str]()
    misnamed = _misnamed(env.catalog)
    candidates = (
        (tool, arguments)
        for tool, arguments in _candidates(env, answer, count)
        if tool.made_by != "builtin" or not any(noun in tool.description for noun in misnamed)
    )
    for tool, arguments in islice(candidates, _TRIED_FOR_EACH * count):
        question = filled(tool.description, arguments)
        if question.casefold() in asked:
            continue
        asked.add(question.casefold())
        if (result := env.runner.call(tool, arguments)).found and not env.catalog.agree(
            result.rows, answer.rows
        ):
            chosen.append(question)
        if len(chosen) == count:
            break
    charts = varied([each for each in plan_charts(env.catalog) if each.kind == "breakdowns"])
    tried = islice(
        (each for each in charts if each.question.casefold() not in asked), _TRIED_FOR_EACH * count
    )
    others = (chart.question for chart in tried if _finds_news(env.catalog, chart.sql, answer))
    return [*chosen, *islice(others, count - len(chosen))]


def _finds_news(catalog: Catalog, sql: str, answer: Answer) -> bool:
    try:
        return not catalog.agree(catalog.source.answer("sql", [sql], {}).value, answer.rows)
    except QueryError:
        return False


def _misnamed(catalog: Catalog) -> list[str]:
    """The nouns of built-in tools that a person would not use, as "bank" for the rows of `bank.csv`."""
    entities = Schema(catalog).entities.values() if catalog.survey.dialect else ()
    return [each.noun for each in entities if things_of(catalog, each) != plural(each.noun)]


def _candidates(env: Environment, answer: Answer, count: int) -> Iterator[tuple[Tool, dict[str, Any]]]:
    """First a step deeper, into the first row of the answer. Then the plainest of the nearby questions."""
    called = env.tools.get(answer.calls[-1].tool) if answer.calls and answer.rows else None
    known: dict[str, Any] = {}
    deeper: list[Tool | None] = []
    if called:
        given = answer.calls[-1].arguments
        known = {each.domain: given[each.name] for each in called.parameters if each.name in given}
        known |= {field.domain: cell for field, cell in zip(called.result, answer.rows[0], strict=False)}
        deeper = [env.tools.get(name) for name in called.composition.feeds[: count // 2]]
    near = [tool for tool, _ in env.retriever.search(answer.question, _NEIGHBOURS, env.name)]
    known = {
        domain: value for domain, value in known.items() if value is not None and domain not in _LOOSE_DOMAINS
    }

    def remoteness(tool: Tool) -> tuple[int, bool, bool, int]:
        """A value that neither the question nor its answer has would come from nowhere."""
        strange = sum(parameter.domain not in known for parameter in tool.parameters)
        return strange, tool.made_by == "builtin", not tool.parameters, len(tool.description)

    for tool in (*deeper, *sorted(near, key=remoteness)):
        if tool and tool != called and tool.examples and tool.description.endswith(("?", "？")):
            arguments, unused = dict(tool.examples[0].arguments), dict(known)
            for parameter in tool.parameters:
                if parameter.domain in unused:
                    arguments[parameter.name] = unused.pop(parameter.domain)
            yield tool, arguments
