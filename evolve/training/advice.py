"""From the solver's failures, a model proposes a rule and a worked example for its prompt."""

import random
import re
from collections.abc import Iterator

from evolve.environment import Environment
from evolve.models.tasks import Call, Task, complete
from evolve.store.records import Node
from evolve.training.gate import is_for_the_gate
from evolve.training.verdicts import Verdicts

_FAILURES_SHOWN = 4
_LONGEST = 400

Case = dict[str, str]


def failures(env: Environment) -> Iterator[Case]:
    """One for each question that is not held out, with the step that was right if one was found."""
    for trees in Verdicts(env.store, env.tools, env.record).searches():
        mistakes = [tree.trajectory.path(leaf) for tree in trees for leaf in tree.mistakes()]
        if mistakes and not is_for_the_gate(env, trees[0].question):
            successes = [tree.trajectory.path(leaf) for tree in trees for leaf in tree.leaves("success")]
            yield {
                "question": trees[0].question.text,
                "wrong": _last_action(mistakes[0])[:_LONGEST],
                "cause": mistakes[0][-1].cause[:_LONGEST],
                "right": _last_action(successes[0]) if successes else "",
            }


def propose(env: Environment, cases: list[Case], sample: int) -> Task[str]:
    prompts, lead = env.catalog.prompts, env.catalog.prompts["training.advise.lead"]
    shown = random.Random(sample).sample(cases, min(len(cases), _FAILURES_SHOWN))
    messages = prompts.messages("training.advise", failures=shown)
    reply = yield from complete(Call("word", messages, lead, stop=("\n",), sample=sample))
    rule = " ".join(reply.text.removeprefix(lead).split())
    if reply.finish != "stop" or not 0 < len(rule) <= _LONGEST:
        return ""
    solved, example = [case for case in shown if 0 < len(case["right"]) <= 2 * _LONGEST], None
    if solved:
        messages = prompts.messages("training.exemplify", rule=rule, examples=solved)
        reply = yield from complete(Call("judge", messages, pattern=f"[1-{len(solved)}]"))
        chosen = re.search(rf"\b[1-{len(solved)}]\b", reply.text)
        example = solved[int(chosen[0]) - 1] if chosen else None
    return prompts.text("training.exemplify.advice", rule=rule, example=example)


def _last_action(path: list[Node]) -> str:
    return next((node for node in reversed(path) if node.observation), path[-1]).reply
