"""The policy for a small model on a user's functions."""

import json
from collections.abc import Iterable, Sequence

from evolve.models.tasks import Call
from evolve.solver.actions import Candidate, Effect
from evolve.solver.policies.guided import (
    ANSWER_OPENING,
    CODE_OPENING,
    GUIDED_TRUST,
    GuidedPolicy,
    any_of,
    literally,
)
from evolve.solver.policies.policy import Limits, Turn
from evolve.sources.protocol import Cell
from toolstore import Parameter

_FREE_TEXT = r'"[^"\\\n]{1,80}"'
_MOST_CHOICES = 30


class CallPolicy(GuidedPolicy):
    """Each step calls one of the tools shown, with values from the question or from an earlier result."""

    name = "call"
    limits = Limits(steps=5, tools=8, samples=1, rows_shown=7, trust=GUIDED_TRUST)

    @property
    def tool_count(self) -> int:
        return max(super().tool_count, 1)

    def next_call(self, turn: Turn) -> Call:
        prefill, pattern = self._reply(turn)
        return Call(turn.role, turn.messages(), prefill, pattern, sample=turn.sample, voter=turn.voter)

    def candidate(self, effect: Effect) -> Candidate | None:
        """A step that has changed something is the answer."""
        return Candidate(effect.result.side_effects, effect) if effect.result.side_effects else None

    def _reply(self, turn: Turn) -> tuple[str, str]:
        """The prefill and the pattern of the next reply."""
        mentions, results = (
            self.catalog.values.mentions(turn.question),
            [each.result for each in turn.earlier],
        )
        known = [value for mention in mentions for value in mention.values.values()]
        known += [cell for result in results for row in result.rows[:5] for cell in row]
        calls = [rf"{tool.name}\({_arguments(tool.parameters, known)}\)" for tool in turn.prompt.tools]
        pattern = rf"{literally(CODE_OPENING)}({'|'.join(calls)})\n```"
        may_finish = results and results[-1].found
        return "", rf"{pattern}|{literally(ANSWER_OPENING)}[^\n]+" if may_finish else pattern


def one_of(values: Iterable[Cell]) -> str:
    """A pattern for any of these values, as code spells them."""
    spelt = [json.dumps(value, ensure_ascii=False) for value in dict.fromkeys(values)]
    return f"({any_of(spelt[:_MOST_CHOICES])})"


def _arguments(parameters: Sequence[Parameter], known: Sequence[Cell]) -> str:
    return ", ".join(f"{each.name}={_value(each, known)}" for each in parameters if each.required)


def _value(parameter: Parameter, known: Sequence[Cell]) -> str:
    if parameter.type == "bool":
        return "(True|False)"
    numeric = parameter.type in ("int", "float")
    fitting = [value for value in known if value is not None and isinstance(value, str) != numeric]
    return one_of(fitting) if fitting else r"-?[0-9]{1,12}(\.[0-9]{1,6})?" if numeric else _FREE_TEXT
