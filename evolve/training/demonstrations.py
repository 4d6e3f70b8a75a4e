"""Samples that no model took: a checked question, a step that answers it, its real result and a summary."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from evolve import clock
from evolve.environment import Environment
from evolve.language.words import spoken
from evolve.matching.matcher import Matcher
from evolve.prompts.steps import FINISH, GIVE_UP, WRITE, FormatName, Step
from evolve.prompts.templates import SOLVER, STUDENT
from evolve.solver.actions import Effect
from evolve.solver.policies.choice import Policies
from evolve.solver.policies.policy import Policy
from evolve.solver.retrieval import Shown
from evolve.sources.protocol import Cell
from evolve.store.records import Failure, Node, Question, Trajectory, key_of
from evolve.tools.results import Result, spelt
from evolve.tools.showing import unit_of
from evolve.training.acting import reply_for, taken, writing_briefly
from evolve.training.trees import DEMONSTRATION, Tree, is_taught, tool_steps, up_to_the_fault
from evolve.training.wordings import Asked, Wordings
from toolstore import Tool
from toolstore.records import Arguments

_GIVING_UP = 0.08
_WRITING = 0.5
# Retrieval mostly puts the right tool first. Were it always first, a model would learn nothing else.
_FIRST = 0.5
_SPARE = 3
_MOST_SAID = 20


class Demonstrator:
    """Writes the trajectory that a model should have taken: it calls a tool, writes one, or gives up."""

    def __init__(self, env: Environment, forms: Sequence[FormatName], templates: Sequence[str]) -> None:
        self._env, self._forms, self._templates = env, forms, templates
        matcher = Matcher(env.catalog, env.tools)
        policies = Policies(env, matcher)
        self._policies = {name: policies.for_template(name) for name in ("brief", *templates)}
        self._wordings = Wordings(env, matcher)
        self.tools = list(matcher.tools.values())

    def trees(self, tools: Sequence[Tool], count: int, seed: int) -> Iterator[Tree]:
        return islice(filter(None, map(self._tree, self._wordings.asked(tools, seed))), count)

    def retold(self, trees: list[Tree]) -> list[Tree]:
        """One question's searches in the student's prompt: the step that finds the answer, and a mistake.

        Looks and thoughts are left out, as they were replies to a prompt that the student does not get.
        """
        won = next((tree for tree in trees if tree.leaves("success")), None)
        if won is None or self._env.catalog.kind.has_side_effects:
            return []
        question = won.question.model_copy(update={"rows": won.answer})
        faults = (up_to_the_fault(tree.trajectory.path(leaf)) for tree in trees for leaf in tree.mistakes())
        wrong = [_bare(first) for first, *rest in faults if _is_code(first) and not rest]
        with clock.on(self._wordings.day_of(question)):
            policy, own = self._policies[STUDENT], won.tool.name if won.tool else ""
            shown = self._distractors(policy, question, own, policy.tool_count)[0]
            effects = (self._checked(policy, question, step) for step in self._ways_to_answer(policy, won))
            if (effect := next(filter(None, effects), None)) is None:
                return []
            told = [
                self._trajectory(question, STUDENT, form, shown, self._nodes(policy, effect, wrong[:1], form))
                for form in self._forms
            ]
        model = {"model": won.trajectory.model}
        return [replace(won, trajectory=each.model_copy(update=model), template=STUDENT) for each in told]

    def _ways_to_answer(self, policy: Policy, won: Tree) -> Iterator[Step]:
        """The question's tool, and else the search's own code if that built on no earlier result."""
        if won.tool and not won.overruled and (own := self._env.tools.get(won.question.tool)):
            tool, arguments = self._env.tools.resolve(own, won.question.arguments)
            if self._is_given(won.question.text, tool, arguments):
                yield writing_briefly(policy, tool, arguments)
        for leaf in won.leaves("success"):
            steps = list(filter(is_taught, tool_steps(won.trajectory.path(leaf))))
            yield from (_bare(step) for step in steps if len(steps) == 1 and _is_code(step))

    def _tree(self, each: Asked) -> Tree | None:
        question, tool, chance = each.question, each.tool, random.Random(each.question.id)
        form, name = chance.choice(self._forms), chance.choice(self._templates)
        policy = self._policies[name]
        # The solver's prompt shows as few tools as a template does, so that samples stay short.
        offering = self._policies["brief"] if name == SOLVER else policy
        writes = name == STUDENT and (
            chance.random() < _WRITING or not policy.lists(tool, question.arguments)
        )
        # An agent that may write code should not give up for want of a tool.
        gives_up = name not in (SOLVER, STUDENT) and chance.random() < _GIVING_UP
        with clock.on(self._wordings.day_of(question)):
            if gives_up and (shown := self._unrelated(tool, chance, offering.tool_count)):
                nodes = [_node(Step(action=GIVE_UP), form, verdict="success")]
            elif not self._is_given(question.text, tool, question.arguments):
                return None
            else:
                shown, wrong = self._distractors(
                    offering, question, tool.name, offering.tool_count - 1 + writes
                )
                step = Step(action=tool.name, arguments=question.arguments)
                if writes:
                    step = writing_briefly(policy, tool, question.arguments)
                else:
                    place = 0 if chance.random() < _FIRST else chance.randint(0, len(shown))
                    shown.insert(place, (tool, question.arguments))
                if (effect := self._checked(policy, question, step)) is None:
                    return None
                nodes = self._nodes(policy, effect, wrong[:1], form)
            trajectory = self._trajectory(question, name, form, shown, nodes)
        language = self._env.record.language
        return Tree(trajectory, question, tool, language, DEMONSTRATION, name, answer=question.rows)

    def _is_given(self, question: str, tool: Tool, arguments: Arguments) -> bool:
        """Whether the question has each text that is passed. One that a search looked up would be a guess."""
        mentions = self._env.catalog.values.mentions(question)
        defaults = {each.name: each.default for each in tool.parameters if each.domain != "today"}
        linked = [value for mention in mentions for value in mention.values.values()]
        return all(
            value in linked or value == defaults.get(name) or value.casefold() in question.casefold()
            for name, value in arguments.items()
            if isinstance(value, str)
        )

    def _checked(self, policy: Policy, question: Question, step: Step) -> Effect | None:
        """The step's effect, if it gives the question's rows with no doubt, and shows enough to say them."""
        effect = taken(self._env.runner, policy, question.text, step)
        rows = effect.result.rows
        if effect.failure or effect.doubts or not self._env.catalog.agree(rows, question.rows):
            return None
        if policy.candidate(effect):
            return effect
        if len(rows[0]) > 1 and policy.name != STUDENT and not self._can_label(effect.result, question):
            return None
        # A student also learns the queries of long lists. Its summary counts the rest, so none may repeat.
        shown = rows[: policy.limits.rows_shown]
        may_cut = policy is self._policies.get(STUDENT) and len(set(map(tuple, rows))) == len(rows)
        texts = (
            json.dumps(cell, ensure_ascii=False) for row in shown for cell in row if isinstance(cell, str)
        )
        is_whole = all(text in effect.observation for text in texts) and (may_cut or len(shown) == len(rows))
        return effect if is_whole and (may_cut or len(rows) <= _MOST_SAID) else None

    def _can_label(self, result: Result, question: Question) -> bool:
        """Whether a summary can say which value is which, in no words but the question's."""
        stems = self._env.catalog.lexicon.stems
        labels = {stem for name in result.columns for stem in stems(spoken(name))}
        return _is_chart(result) or (_is_named(result) and labels <= set(stems(question.text)))

    def _nodes(self, policy: Policy, effect: Effect, wrong: Sequence[Step], form: FormatName) -> list[Node]:
        """A summary follows the step, unless the policy takes the step's result for the answer."""
        nodes = [_node(effect.step, form, observation=effect.observation)]
        if not policy.candidate(effect):
            said = self._summary(effect.result, policy.limits.rows_shown)
            nodes.append(_node(Step(action=FINISH, arguments={"answer": said}), form, parent=0))
        nodes[-1].verdict = "success"
        return [*nodes, *(_node(step, form, verdict="failure", failure=Failure.OUTVOTED) for step in wrong)]

    def _summary(self, result: Result, rows_shown: int) -> str:
        """The values stand alone, as a sentence that is made from a free wording often reads badly."""
        catalog, rows = self._env.catalog, [list(map(self._said, row)) for row in result.rows]
        if len(rows) == len(rows[0]) == 1:
            return f"{rows[0][0]} {unit_of(catalog, result)}".strip()
        others = result.rows[0][1:]
        if not others:
            texts = [cell for (cell,) in rows]
        elif _is_chart(result):
            texts = [f"{label} ({amount})" for label, amount in rows]
        elif not _is_named(result):
            texts = list(map(", ".join, rows))
        else:
            names = list(map(spoken, result.columns))
            texts = [", ".join(map(": ".join, zip(names, row, strict=False))) for row in rows]
        said = list(dict.fromkeys(texts))
        listed = ("; " if others else ", ").join(said[:rows_shown])
        rest = len(said) - rows_shown
        return catalog.prompts.text("source.more", shown=listed, rest=rest) if rest > 0 else listed

    def _said(self, cell: Cell) -> str:
        is_truth = isinstance(cell, bool)
        return str(self._env.catalog.prompts["training.truths"][cell]) if is_truth else spelt([cell])

    def _trajectory(
        self, question: Question, template: str, form: FormatName, shown: Shown, nodes: list[Node]
    ) -> Trajectory:
        prompt = self._policies[template].prompt_with(question.text, shown, form)
        return Trajectory(
            id=key_of(question.id, form, template), source=question.source, question=question.id, model="",
            format=form, prompt=list(prompt.messages), functions=prompt.functions, nodes=nodes,
        )  # fmt: skip

    def _distractors(
        self, policy: Policy, question: Question, own: str, count: int
    ) -> tuple[Shown, list[Step]]:
        """What retrieval offers beside the question's tool, less what is right too; and the wrong calls."""
        env, shown, wrong = self._env, Shown(), []
        tool = env.tools.get(own) if own else None
        wanted = count + _SPARE  # A short list would give away that the right tools were taken out.
        for other, arguments in policy.offers(question.text, own, wanted):
            if len(shown) >= count:
                break
            result = env.runner.call(other, arguments)
            is_alike = tool is not None and other.description == tool.description
            if is_alike or env.catalog.agree(result.rows, question.rows):
                continue
            if policy.lists(other, arguments):
                shown.append((other, arguments))
                wrong += [Step(action=other.name, arguments=arguments)] if result.found else []
            elif result.found and not wrong:
                wrong.append(writing_briefly(policy, other, arguments))
        return shown, wrong

    def _unrelated(self, tool: Tool, chance: random.Random, count: int) -> Shown:
        """Tools that lack something which the answer is read from."""
        needed, drawn = set(tool.reads), chance.sample(self.tools, min(50, len(self.tools)))
        unfit = [other for other in drawn if other.reads and not needed <= set(other.reads)]
        return [(other, {}) for other in unfit[:count]]


def _is_named(result: Result) -> bool:
    return all(re.fullmatch(r"(?!value)\w+", name) for name in result.columns)


def _is_chart(result: Result) -> bool:
    """Whether each of several rows is a label and a number, which need no names."""
    first = result.rows[0]
    return len(result.rows) > 1 and len(first) == 2 and isinstance(first[1], int | float)


def _is_code(node: Node) -> bool:
    return node.step is not None and node.step.action == WRITE


def _bare(node: Node) -> Step:
    assert node.step is not None
    return node.step.model_copy(update={"thought": ""})


def _node(step: Step, form: FormatName, parent: int | None = None, **fields: Any) -> Node:
    return Node(parent=parent, reply=reply_for(step, form), step=step, **fields)
