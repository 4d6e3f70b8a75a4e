"""Samples that no model took: a tool's question, that tool among others, its real result and a summary."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from typing import Any

from evolve import clock
from evolve.environment import Environment
from evolve.matching.matcher import Matcher
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, GIVE_UP, FormatName, Step
from evolve.prompts.templates import SOLVER
from evolve.solver.actions import act
from evolve.solver.policies.choice import Policies
from evolve.solver.retrieval import Shown
from evolve.store.records import CampaignRecord, Failure, Node, ProbeRecord, Question, Trajectory, key_of
from evolve.tools.results import preview
from evolve.tools.showing import plain_sentence
from evolve.tools.trials import Trials
from evolve.training.trees import DEMONSTRATION, Tree
from toolstore import Tool
from toolstore.records import PLACEHOLDER, filled

_GIVING_UP = 0.08
# Retrieval mostly puts the right tool first. Were it always first, a model would learn nothing else.
_FIRST = 0.5
_SIMPLEST = 100
_MISSES_IN_A_ROW = 200
_ARGUMENTS_TRIED = 3


@dataclass
class Asked:
    question: Question
    tool: Tool


def asked(env: Environment, tools: Sequence[Tool], seed: int) -> Iterator[Asked]:
    """Different questions of these tools, each with its rows, until no more can be found."""
    costs = {probe.id: probe.cost for probe in env.store.each(ProbeRecord, env.name)}
    # What campaigns asked and what is simple is drawn most often, as people ask it most.
    ranked = sorted(tools, key=lambda tool: (not tool.evidence.asked, costs.get(tool.name, 0), tool.name))
    weights = list(accumulate((_SIMPLEST + place) ** -2 for place in range(len(ranked))))
    chance, trials, seen, misses = random.Random(seed), Trials(env.catalog), set(), 0
    while ranked and misses < _MISSES_IN_A_ROW:
        misses += 1
        (tool,) = chance.choices(ranked, cum_weights=weights)
        needed = [parameter for parameter in tool.parameters if parameter.required]
        phrasings = [p for p in tool.phrasings if set(PLACEHOLDER.findall(p)) == {n.name for n in needed}]
        if not phrasings:
            continue
        phrasing = chance.choice([each for each in phrasings if each != tool.description] or phrasings)
        for arguments in trials.arguments(needed, str(chance.random()), _ARGUMENTS_TRIED):
            if (text := filled(phrasing, arguments)) not in seen:
                seen.add(text)
                if (result := env.runner.call(tool, arguments)).found:
                    misses, found = 0, {"arguments": arguments, "rows": result.rows, "witness": result.rows}
                    question = Question(
                        id=key_of(env.name, text), source=env.name, text=text, origin="builtin"
                    ).model_copy(update={"status": "kept", "tool": tool.name, **found})
                    yield Asked(question, tool)
                    break


class Demonstrator:
    """Writes the trajectory that a model should have taken to call a tool."""

    def __init__(self, env: Environment, forms: Sequence[FormatName], templates: Sequence[str]) -> None:
        self._env = env
        self._forms = forms
        matcher = Matcher(env.catalog, env.tools)
        policies = Policies(env, matcher)
        self._policies = [(name, policies.for_template(name)) for name in templates]
        # Every prompt shows as few tools as a template does, so that samples stay short.
        self._offering = policies.for_template("brief")
        self.tools = list(matcher.tools.values())

    def trees(self, tools: Sequence[Tool], count: int, seed: int) -> Iterator[Tree]:
        return islice(filter(None, map(self._tree, asked(self._env, tools, seed))), count)

    def _tree(self, each: Asked) -> Tree | None:
        question, tool = each.question, each.tool
        chance = random.Random(question.id)
        form, (name, policy) = chance.choice(self._forms), chance.choice(self._policies)
        right = Step(action=tool.name, arguments=question.arguments)
        near, wrong = self._distractors(each)
        # An agent that may write code should not give up for want of a tool.
        if name != SOLVER and chance.random() < _GIVING_UP and (shown := self._unrelated(each, chance)):
            nodes = [_node(Step(action=GIVE_UP), form, verdict="success")]
        else:
            shown, rows_shown = near, policy.limits.rows_shown
            shown.insert(
                0 if chance.random() < _FIRST else chance.randint(0, len(near)), (tool, right.arguments)
            )
            effect = act(self._env.runner, question.text, right, [], "", rows_shown, capable=False)
            first = list(map(repr, question.rows[: self._offering.limits.rows_shown + 1]))
            # The summary names different values, and must not name one that the observation left out.
            if not effect.result.found or (len(question.rows) > rows_shown and len(set(first)) < len(first)):
                return None
            summary = {"answer": plain_sentence(self._env.catalog, question.text, question.rows)}
            nodes = [
                _node(right, form, observation=effect.observation),
                _node(Step(action=FINISH, arguments=summary), form, parent=0, verdict="success"),
                *(
                    _node(step, form, verdict="failure", failure=Failure.OUTVOTED, cause=cause)
                    for step, cause in wrong[:1]
                ),
            ]
        # The same store gives the same export on any day.
        with clock.on(self._days.get(question.provenance.campaign, max(self._days.values(), default=None))):
            prompt = policy.prompt_with(question.text, shown, form)
        trajectory = Trajectory(
            id=key_of(question.id, form, name),
            source=question.source,
            question=question.id,
            model="",
            format=form,
            prompt=list(prompt.messages),
            functions=prompt.functions,
            nodes=nodes,
        )
        return Tree(
            trajectory, question, tool, self._env.record.language, DEMONSTRATION, name, answer=question.rows
        )

    @cached_property
    def _days(self) -> dict[str, str]:
        campaigns = self._env.store.each(CampaignRecord, self._env.name)
        return {campaign.id: campaign.today for campaign in campaigns if campaign.today}

    def _distractors(self, each: Asked) -> tuple[Shown, list[tuple[Step, str]]]:
        """What retrieval offers beside the tool, less what is right too; and the calls that are wrong."""
        env, shown, wrong = self._env, Shown(), []
        for tool, arguments in self._offering.tools([each.question.text], each.tool.name):
            if len(shown) + 1 == self._offering.tool_count:
                break
            result = env.runner.call(tool, arguments)
            alike = tool.description == each.tool.description
            if not (alike or env.catalog.agree(result.rows, each.question.rows)):
                shown.append((tool, arguments))
                cause = env.catalog.prompts.text("solver.say.outvoted", rows=preview(result.rows, 3, 120))
                wrong += [(Step(action=tool.name, arguments=arguments), cause)] if result.found else []
        return shown, wrong

    def _unrelated(self, each: Asked, chance: random.Random) -> Shown:
        """Tools that lack something which the answer is read from."""
        needed, drawn = set(each.tool.reads), chance.sample(self.tools, min(50, len(self.tools)))
        unfit = [tool for tool in drawn if tool.reads and not needed <= set(tool.reads)]
        return [(tool, {}) for tool in unfit[: self._offering.tool_count]]


def _node(step: Step, form: FormatName, parent: int | None = None, **fields: Any) -> Node:
    return Node(parent=parent, reply=FORMATS[form].write(step), step=step, **fields)
