"""DFSDT (Qin et al., ToolLLM): a depth-first search over steps, in which a retry sees its failed siblings.

ReAct is the same search at width 1. Unlike the paper's, an answer is checked before the search accepts it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from evolve.answers import Rows
from evolve.linking.values import locate
from evolve.models.tasks import Meter, Task, metered
from evolve.prompts.steps import FINISH, GIVE_UP
from evolve.solver import call_guide, text_guide
from evolve.solver.actions import Effect, act
from evolve.solver.agent import Agent
from evolve.solver.debugging import trace
from evolve.solver.reflection import reflect
from evolve.sources.protocol import Cell
from evolve.store.records import Node, Note
from evolve.tools.checks import is_supported
from evolve.tools.results import preview
from evolve.tools.showing import essence
from toolstore import Tool

# How far a branch unwinds: to its next sibling, or to its parent's.
_NEXT_SIBLING, _TWO_LEVELS = 1, 2

FEW_ROWS, MANY_ROWS = 5, 30

Move = Literal["any", "finish", "extract"]


@dataclass(eq=False)
class Candidate:
    search: "Search"
    node: int
    rows: list[list[Cell]]
    effect: Effect
    sentence: str = ""
    is_span: bool = False
    """The rows are words copied from the effect's result, not the result itself."""
    sure: bool = True
    """False where the model has not seen the doubts about it, and so has not stood by it."""


class Search:
    def __init__(self, agent: Agent, question: str, without: str, witness: Rows | None) -> None:
        """Of the witness, the model learns only that its result was another."""
        self.agent = agent
        self.trajectory = agent.trajectory
        self.candidates: list[Candidate] = []
        self.answer: Candidate | None = None
        self.lessons: list[Note] = []
        self.meter = Meter()
        self.wider: Iterator[str] = iter(())
        """More tools, for a model that gave up on those it had."""
        self.tools: list[Tool] = []
        """Those that it was shown."""
        self._bench = agent.bench
        self._settings = agent.bench.settings.solver
        if agent.guided and agent.bench.catalog.speaks_sql and witness is None:
            self._settings = self._settings.or_plain_retries()
        self._question = question
        self._without = without
        self._witness = witness
        self._effects: dict[int, Effect] = {}
        self._steps = self._settings.steps or (
            3 if agent.guided else 4 if agent.templated else 5 if agent.steered else 24
        )

    def run(self) -> Task[None]:
        yield from metered(self._visit(None), self.meter)

    def extend(self, parent: int | None, move: Move, hint: str = "", attempt: int = 0) -> Task[int]:
        """Take one step, and give its node."""
        node = yield from self.agent.step(parent, hint, attempt, self._guide(parent, move))
        self.trajectory.nodes.append(node)
        index = len(self.trajectory.nodes) - 1
        if node.step is None:
            node.cause = node.observation
        elif node.step.action == GIVE_UP:
            node.cause = self._bench.catalog.prompts["solver.say.gave_up"]
        elif node.step.action == FINISH:
            self._finish(index, node, str(node.step.arguments["answer"]))
        else:
            shown = (
                FEW_ROWS
                if self.agent.guided or self.agent.templated
                else 7
                if self.agent.steered
                else MANY_ROWS
            )
            # Each of a guided model's programs stands alone.
            earlier = [] if self.agent.guided else self._effects_before(node)
            effect = act(self._bench, self._question, node.step, earlier, self._without, shown)
            self._effects[index], node.observation = effect, effect.observation
            self.trajectory.outage |= effect.result.outage
            # A model that chooses when to finish may only be looking around, so a doubt is not yet a fault.
            if not effect.result.found or effect.constant or (effect.doubts and self.agent.guided):
                node.cause = node.observation = self._with_trace(effect, effect.observation)
            # A guided model does not choose to finish: a result is its answer.
            if effect.result.found and (
                move == "extract" or (self.agent.guided and not self._bench.catalog.is_text)
            ):
                self._put_forward(Candidate(self, index, effect.result.rows, effect, sure=not effect.doubts))
            elif effect.result.side_effects and self.agent.steered:
                self._put_forward(Candidate(self, index, effect.result.side_effects, effect))
        return index

    def _guide(self, parent: int | None, move: Move) -> text_guide.Guide | None:
        if self.agent.steered:
            earlier = [effect.result for effect in self._effects_before(Node(parent=parent, reply=""))]
            if self._bench.catalog.is_text:
                return call_guide.browsing(self._bench, self._question, earlier)
            return call_guide.calling(self._bench, self._question, self.tools, earlier)
        if not (self.agent.guided and self._bench.catalog.is_text):
            return text_guide.FINISHING if move == "finish" else None
        effect = self._effects.get(parent) if parent is not None else None
        if parent is None or effect is None or not effect.result.found:
            return text_guide.searching(self._bench)
        sentences = [str(row[0]) for row in effect.result.rows]
        step = self.trajectory.nodes[parent].step
        if move == "extract" and self.answer and step:
            span = str(self.answer.rows[0][0])
            return text_guide.extracting(self._bench, str(step.arguments["query"]), sentences, span)
        return text_guide.answering(self._bench, self._question, sentences)

    def _visit(self, parent: int | None) -> Task[int]:
        failed: list[int] = []
        for attempt in range(self._settings.width):
            # What was done cannot be taken back, so there is no second try.
            if self._is_over() or (attempt and any(e.result.side_effects for e in self._effects.values())):
                break
            hint = yield from self._hint(failed)
            index = yield from self.extend(parent, "any", hint, attempt)
            failed.append(index)
            node = self.trajectory.nodes[index]
            ended = node.step is not None and node.step.action in (FINISH, GIVE_UP)
            if ended and not self.agent.guided:
                unwind = _TWO_LEVELS
            elif self._is_leaf(index):
                unwind = _NEXT_SIBLING
            else:
                unwind = yield from self._visit(index)
            if unwind == _TWO_LEVELS and parent is not None:
                break
        return _NEXT_SIBLING

    def _is_over(self) -> bool:
        spent = self._settings.tokens is not None and self.meter.tokens >= self._settings.tokens
        replies = [node.reply for node in self.trajectory.nodes]
        # A weak model that has repeated itself goes on doing so.
        stuck = self.agent.guided and len(set(replies)) < len(replies)
        return self.answer is not None or spent or stuck or len(self.trajectory.nodes) >= self._steps

    def _is_leaf(self, index: int) -> bool:
        node = self.trajectory.nodes[index]
        voted_on = any(c.node == index and c.sure for c in self.candidates)
        # Endpoints refuse an empty turn, and a prompt that overflowed would only grow.
        ended = not node.reply or (node.step is not None and node.step.action in (FINISH, GIVE_UP))
        return voted_on or ended or len(self.trajectory.path(index)) >= self._settings.depth

    def _finish(self, index: int, node: Node, answer: str) -> None:
        say = self._bench.catalog.prompts
        effects = self._effects_before(node)
        found = [effect for effect in effects if effect.result.found and not effect.constant]
        if done := [effect for effect in effects if effect.result.side_effects]:
            deeds = [deed for effect in done for deed in effect.result.side_effects]
            self._put_forward(Candidate(self, index, deeds, done[-1], answer))
        elif self._bench.catalog.is_text and found:
            span = " ".join(answer.split()).strip(' .。"“”*')
            holding = [effect for effect in found if span and _holds(effect.result.rows, span)]
            if holding:
                whole = [[str(cell) for cell in row] for row in holding[-1].result.rows] == [[span]]
                self._put_forward(Candidate(self, index, [[span]], holding[-1], is_span=not whole))
            else:
                node.cause = say["solver.say.no_span"]
        elif not found or found[-1] is not effects[-1]:
            # What it saw while looking around must not stand in for a last step that came to nothing.
            node.cause = effects[-1].observation if found else say["solver.say.no_result"]
        else:
            # The last step may only have checked the one before.
            meant = [found[-1], *(effect for effect in found[-2::-1] if not effect.doubts)]
            said = next((effect for effect in meant if self._supports(effect, answer)), None)
            effect = said or found[-1]
            self._put_forward(Candidate(self, index, effect.result.rows, effect, answer if said else ""))
            node.cause = node.cause or ("" if said else say["solver.say.unsupported"])

    def _supports(self, effect: Effect, sentence: str) -> bool:
        stems, rows = self._bench.catalog.lexicon.stems, effect.result.rows
        # A weak model makes up units, or talks about the list instead of its content.
        weak = self.agent.guided or self.agent.steered
        if weak and not set(stems(sentence)) <= set(stems(f"{self._question} {preview(rows)}")):
            return False
        return is_supported(self._bench.catalog, sentence, self._question, rows)

    def _put_forward(self, candidate: Candidate) -> None:
        self.candidates.append(candidate)
        if candidate.sure and (
            self._witness is None or self._bench.catalog.agree(candidate.rows, self._witness)
        ):
            self.answer = self.answer or candidate
        elif candidate.sure:
            outvoted = self._bench.catalog.prompts.text(
                "solver.say.outvoted", rows=preview(candidate.rows, 3, 120)
            )
            cause = outvoted if candidate.is_span else self._with_trace(candidate.effect, outvoted)
            self.trajectory.nodes[candidate.node].cause = cause

    def _with_trace(self, effect: Effect, cause: str) -> str:
        traced = trace(self._bench, effect.program) if self._settings.debug and effect.program else ""
        return f"{cause}\n{traced}".strip()

    def _hint(self, failed: list[int]) -> Task[str]:
        if not failed:
            return ""
        # The subtree of each failed sibling ends just before the next sibling.
        ends = [index - 1 for index in (*failed[1:], len(self.trajectory.nodes))]
        causes = [
            self.trajectory.nodes[end].cause or self._bench.catalog.prompts["solver.say.unfinished"]
            for end in ends
        ]
        if self._settings.reflect and self.trajectory.nodes[ends[-1]].reply:
            earlier = self.agent.briefing.notebook.relevant(self._question, ("lesson",), 1)
            lesson = yield from reflect(self.agent, self._question, ends[-1], causes[-1])
            self.lessons += [note for note in (*earlier, lesson) if note and note not in self.lessons]
        siblings = [
            {"action": self._action(index), "cause": cause}
            for index, cause in zip(failed, causes, strict=True)
        ]
        hint = self._bench.catalog.prompts.text(
            "solver.retry.hint",
            siblings=siblings if self._settings.siblings else [],
            lessons=[lesson.text for lesson in self.lessons],
        )
        gave_up = causes[-1] == self._bench.catalog.prompts["solver.say.gave_up"]
        return f"{next(self.wider, '') if gave_up else ''}\n{hint}".strip()

    def _action(self, index: int) -> str:
        program = self._effects[index].program if index in self._effects else None
        if program is None:
            return self.trajectory.nodes[index].reply[:300]
        return essence(self._bench.catalog, program.code, program.function, program.arguments)

    def _effects_before(self, node: Node) -> list[Effect]:
        effects = []
        while node.parent is not None:
            effects += [self._effects[node.parent]] if node.parent in self._effects else []
            node = self.trajectory.nodes[node.parent]
        return effects[::-1]


def _holds(rows: Rows, span: str) -> bool:
    return any(locate(span, " ".join(str(cell).split())) for row in rows for cell in row)
