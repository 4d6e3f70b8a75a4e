"""Stores the outcomes of votes: the questions, their trajectories, their tools and the lessons' worth."""

from collections.abc import Iterable

from evolve.matching.matcher import Matcher
from evolve.solver.outcome import Outcome
from evolve.solver.reflect import credit
from evolve.store.store import Store
from evolve.tools.maker import ToolMaker
from toolstore import Tool


def keep(store: Store, maker: ToolMaker, matcher: Matcher, outcomes: Iterable[Outcome]) -> None:
    with store.transaction():
        for outcome in outcomes:
            if outcome.tool:
                tool = _keep_tool(maker, outcome, outcome.tool)
                outcome.question.tool = tool.name
                matcher.know(tool)
            for lesson, helped in outcome.lessons:
                credit(store, lesson, helped)
            store.save(*outcome.trajectories, outcome.question)


def _keep_tool(maker: ToolMaker, outcome: Outcome, tool: Tool) -> Tool:
    question, tools = outcome.question, maker.runner.tools
    # The stored tool is read again, as another question may have changed it since the vote.
    if not (stored := tools.get(question.tool) if question.tool else None):
        tool.evidence.add(outcome.evidence)
        return maker.admit(tool, question.arguments, outcome.wordings)
    if outcome.shortened:
        maker.adopt_code(stored, tool)
    stored.evidence.add(outcome.evidence)
    maker.teach(stored, question.arguments, outcome.wordings)
    tools.save(stored)
    return stored
