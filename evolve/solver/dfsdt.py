"""DFSDT (Qin et al., ToolLLM): a depth-first search over steps, in which a retry sees its failed siblings.

ReAct is the same search at width 1. Unlike the paper's, an answer is checked before the search accepts it.
"""

import re
from dataclasses import dataclass

from evolve.answers import Rows
from evolve.language.words import locate
from evolve.models.tasks import Meter, Task, complete, metered
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, GIVE_UP, StepError
from evolve.solver.actions import Candidate, Effect, act
from evolve.solver.debug import trace
from evolve.solver.policies.policy import Move, Policy, Prompt, Turn
from evolve.solver.reflect import reflect
from evolve.solver.sentences import contradicts, is_supported, states
from evolve.store.records import Failure, Node, Note, Trajectory
from evolve.tools.results import preview
from evolve.tools.runner import Runner
from evolve.tools.showing import essence

_FEW_ROWS = 5


@dataclass(frozen=True)
class Problem:
    """What a search is to answer."""

    question: str
    witness: Rows | None = None
    """The model never sees it. At most it learns that its own result was another."""
    without: str = ""
    """A tool that may not be used, such as the probe behind the question."""
    remark: str = ""
    is_owners: bool = False
    """The owner gave the witness, so it cannot be the one that is wrong."""


class Search:
    """One model's search for one answer. Each step becomes a node of its trajectory."""

    def __init__(
        self, runner: Runner, policy: Policy, problem: Problem, prompt: Prompt, trajectory: Trajectory,
        voter: int, first_sample: int,
    ) -> None:  # fmt: skip
        """With a `first_sample` of 0 the first try at each step is greedy. Other searches draw every step."""
        self.policy, self.prompt, self.trajectory = policy, prompt, trajectory
        self.candidates: dict[int, Candidate] = {}
        """By the node that put each forward."""
        self.lessons: list[Note] = []
        self.meter = Meter()
        self._runner, self._problem, self._prompts = runner, problem, runner.catalog.prompts
        self._voter, self._first_sample = voter, first_sample
        self._settings = policy.settings(witnessed=problem.witness is not None)
        self._witness = None if self.is_independent else problem.witness
        self._nodes = trajectory.nodes
        self._effects: dict[int, Effect] = {}
        self._answer: Candidate | None = None
        seen = [problem.without, *(tool.name for tool in prompt.tools)]
        self._more_tools = policy.more_tools(problem.question, seen)

    @property
    def is_independent(self) -> bool:
        """A capable model may be right against a probe, so it is not sent on from an answer that differs."""
        is_repeatable = not self._runner.catalog.kind.has_side_effects
        return self.policy.capable and is_repeatable and not self._problem.is_owners

    def run(self) -> Task[None]:
        yield from metered(self._visit(None), self.meter)

    def ask_for_tool(self, span: Candidate) -> Task[None]:
        """After an accepted span, ask for code that finds it."""
        hint = self._prompts.text("solver.retry.extract", answer=span.rows[0][0])
        yield from metered(self._extend(self._nodes[self._node_of(span)].parent, "extract", hint), self.meter)

    def ask_for_sentence(self, answer: Candidate) -> Task[None]:
        """After an accepted result, ask for it in words. A bad sentence is dropped, and the result stands."""
        index = yield from metered(self._extend(self._node_of(answer), "finish"), self.meter)
        if self._nodes[index].failure:
            self.candidates.pop(index, None)
            self._nodes.pop()

    def ask_to_mend(self, answer: Candidate, fault: str) -> Task[None]:
        """After an accepted result whose code makes no general tool, tell its author why."""
        hint = self._prompts.text("solver.retry.mend", fault=fault)
        index = yield from metered(
            self._extend(self._nodes[self._node_of(answer)].parent, "extract", hint), self.meter
        )
        if self._nodes[index].failure or index not in self.candidates:
            self.candidates.pop(index, None)
            self._nodes.pop()

    def mark_leaves(self, winners: list[Candidate]) -> None:
        """Give each leaf its verdict, once the vote is known. An answer that it left unsettled gets none."""
        self.trajectory.tokens = self.meter.tokens
        inner = {node.parent for node in self._nodes}
        for index, node in enumerate(self._nodes):
            if index in inner or not node.reply:
                continue
            candidate = self.candidates.get(index)
            if self.is_independent and not winners and (candidate or node.failure == Failure.GAVE_UP):
                continue
            if not node.failure and candidate is None:
                self._fail(node, Failure.UNFINISHED)
            elif not node.failure and candidate and candidate not in winners:
                node.fail(Failure.OUTVOTED, self._outvoted(candidate))
            node.verdict = "failure" if node.failure else "success"

    def _visit(self, parent: int | None) -> Task[None]:
        failed: list[int] = []
        for attempt in range(self._settings.width):
            # What was done cannot be taken back, so there is no second try.
            if self._is_over() or (attempt and any(e.result.side_effects for e in self._effects.values())):
                return
            hint = yield from self._hint(failed)
            failed.append(index := (yield from self._extend(parent, "any", hint, attempt)))
            if not self._is_leaf(index):
                yield from self._visit(index)
            elif _ends(self._nodes[index]) and self.policy.backs_up and parent is not None:
                return

    def _is_over(self) -> bool:
        settings = self._settings
        spent = settings.tokens is not None and self.meter.tokens >= settings.tokens
        too_long = len(self._nodes) >= (settings.steps or self.policy.limits.steps)
        # A capable model that has looked and given up would only be pressed to find a stand-in.
        gave_up = self._nodes and self._nodes[-1].failure == Failure.GAVE_UP and len(self._effects) > 0
        if gave_up and self.is_independent and self._runner.catalog.kind.tables:
            return True
        return self._answer is not None or spent or too_long or self.policy.is_stuck(self._nodes)

    def _is_leaf(self, index: int) -> bool:
        node, candidate = self._nodes[index], self.candidates.get(index)
        too_deep = len(self.trajectory.path(index)) >= self._settings.depth
        # Endpoints refuse an empty turn, and a prompt that overflowed would only grow.
        return bool(candidate and candidate.sure) or not node.reply or _ends(node) or too_deep

    def _extend(self, parent: int | None, move: Move, hint: str = "", attempt: int = 0) -> Task[int]:
        """Take one step, and give the index of its node."""
        earlier, question = self._effects_to(parent), self._problem.question
        turn = Turn(
            question, self.prompt, self.trajectory.conversation(self.trajectory.path(parent)), earlier,
            None if parent is None else self._effects.get(parent), self._answer, move, hint,
            self._first_sample + attempt, self._voter,
        )  # fmt: skip
        reply = yield from complete(self.policy.next_call(turn))
        index = len(self._nodes)
        self._nodes.append(node := Node(parent=parent, hint=hint, reply=reply.text.strip()))
        try:
            node.step = FORMATS[self.trajectory.format].parse(reply.text) if reply.finish == "stop" else None
        except StepError:
            node.step = None
        if node.step is None:
            self._fail(node, Failure.UNPARSED if reply.finish == "stop" else Failure.CUT)
            node.observation = node.cause
        elif node.step.action == GIVE_UP:
            self._fail(node, Failure.GAVE_UP)
        elif node.step.action == FINISH:
            self._finish(index, earlier, str(node.step.arguments["answer"]))
        else:
            repairs = self.policy.repair(question, self.prompt, node)
            usable, shown = self.policy.builds_on(earlier), self.policy.limits.rows_shown
            effect = act(
                self._runner, question, node.step, usable, self._problem.without, shown, self.policy.capable
            )
            effect.repairs = repairs
            self._observe(index, effect, move)
        return index

    def _observe(self, index: int, effect: Effect, move: Move) -> None:
        node, self._effects[index] = self._nodes[index], effect
        node.observation = effect.observation
        self.trajectory.outage |= effect.result.outage
        if failure := self.policy.failure(effect):
            node.observation = self._with_trace(effect, effect.observation)
            node.fail(failure, node.observation)
        extracted = move == "extract" and effect.result.found
        if candidate := Candidate.of(effect) if extracted else self.policy.candidate(effect):
            self._put_forward(index, candidate)

    def _finish(self, index: int, effects: list[Effect], said: str) -> None:
        """Find what the model's answer rests on: what it changed, a span that it read, or a result."""
        node, found = self._nodes[index], [effect for effect in effects if not effect.failure]
        if done := [effect for effect in effects if effect.result.side_effects]:
            changes = [row for effect in done for row in effect.result.side_effects]
            self._put_forward(index, Candidate(changes, done[-1], said))
        elif any(effect.result.read_prose for effect in found[-1 if self._runner.catalog.beside else 0 :]):
            self._finish_with_span(index, found, " ".join(said.split()).strip(' .。"“”*'))
        elif not found:
            self._fail(node, Failure.NO_RESULT)
        elif failure := effects[-1].failure:
            # What it saw while looking around must not stand in for a last step that came to nothing.
            node.fail(failure, effects[-1].observation)
        else:
            self._finish_with_result(index, found, said)

    def _finish_with_result(self, index: int, found: list[Effect], said: str) -> None:
        catalog, question, node = self._runner.catalog, self._problem.question, self._nodes[index]
        lead = re.escape(self._prompts["solver.solve.assumed"])
        sentence, *assumed = (
            part.strip(" \n*") for part in re.split(rf"(?i){lead}\**[:：]", said, maxsplit=1)
        )
        # The last step may only have checked the one before. A long listing was only a look.
        meant = [found[-1], *(e for e in found[-2::-1] if not e.doubts and len(e.result.rows) <= _FEW_ROWS)]
        effect = next((each for each in meant if states(catalog, sentence, each.result.rows)), found[-1])
        rows = effect.result.rows
        if self.policy.capable:
            is_sound = not contradicts(catalog, sentence, rows)
        else:
            is_sound = self.policy.may_say(said, question, effect) and is_supported(
                catalog, said, question, rows
            )
        self._put_forward(index, Candidate(rows, effect, sentence if is_sound else "", "".join(assumed)))
        if not (is_sound or node.failure):
            self._fail(node, Failure.UNSUPPORTED)

    def _finish_with_span(self, index: int, found: list[Effect], span: str) -> None:
        if holding := [effect for effect in found if span and _holds(effect.result.rows, span)]:
            whole = [[str(cell) for cell in row] for row in holding[-1].result.rows] == [[span]]
            self._put_forward(index, Candidate([[span]], holding[-1], is_span=not whole))
        else:
            self._fail(self._nodes[index], Failure.NO_SPAN)

    def _put_forward(self, index: int, candidate: Candidate) -> None:
        self.candidates[index], witness = candidate, self._witness
        if candidate.sure and (
            witness is None or self._runner.catalog.kind.equality.confirms(candidate.rows, witness)
        ):
            self._answer = self._answer or candidate
        elif candidate.sure:
            cause = self._outvoted(candidate)
            cause = cause if candidate.is_span else self._with_trace(candidate.effect, cause)
            self._nodes[index].fail(Failure.OUTVOTED, cause)

    def _hint(self, failed: list[int]) -> Task[str]:
        """What a retry is told of the tries before it."""
        if not failed:
            return ""
        # The subtree of each failed sibling ends just before the next sibling.
        ends = [index - 1 for index in (*failed[1:], len(self._nodes))]
        causes = [self._nodes[end].cause or self._prompts["solver.say.unfinished"] for end in ends]
        last, question = self._nodes[ends[-1]], self._problem.question
        if self._settings.reflect and last.reply:
            earlier = self.policy.materials.notebook.relevant(question, ("lesson",), 1)
            new = yield from reflect(
                self._prompts, self.trajectory, question, ends[-1], causes[-1], self._voter
            )
            self.lessons += [note for note in (*earlier, new) if note and note not in self.lessons]
        siblings = [
            {"action": self._action(index), "cause": cause}
            for index, cause in zip(failed, causes, strict=True)
        ]
        hint = self._prompts.text(
            "solver.retry.hint",
            siblings=siblings if self._settings.siblings else [],
            lessons=[lesson.text for lesson in self.lessons],
        )
        more_tools = next(self._more_tools, "") if last.failure == Failure.GAVE_UP else ""
        return f"{more_tools}\n{hint}".strip()

    def _action(self, index: int) -> str:
        program = self._effects[index].program if index in self._effects else None
        if program is None:
            return self._nodes[index].reply[:300]
        return essence(self._runner.catalog, program.code, program.function, program.arguments)

    def _fail(self, node: Node, failure: Failure) -> None:
        node.fail(failure, self._prompts[f"solver.say.{failure}"])

    def _outvoted(self, candidate: Candidate) -> str:
        return self._prompts.text("solver.say.outvoted", rows=preview(candidate.rows, 3, 120))

    def _with_trace(self, effect: Effect, cause: str) -> str:
        traced = trace(self._runner, effect.program) if self._settings.debug and effect.program else ""
        return f"{cause}\n{traced}".strip()

    def _effects_to(self, index: int | None) -> list[Effect]:
        """The effects along the path that ends at this node."""
        if index is None:
            return []
        return self._effects_to(self._nodes[index].parent) + list(filter(None, [self._effects.get(index)]))

    def _node_of(self, candidate: Candidate) -> int:
        return next(index for index, each in self.candidates.items() if each is candidate)


def _ends(node: Node) -> bool:
    return node.step is not None and node.step.action in (FINISH, GIVE_UP)


def _holds(rows: Rows, span: str) -> bool:
    return any(locate(span, " ".join(str(cell).split())) for row in rows for cell in row)
