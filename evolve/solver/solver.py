"""Solves one question: searches, a vote, and the tool that comes of it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evolve.answers import Rows
from evolve.briefing import Briefing
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import BudgetSpentError, Meter, Task, all_of, metered
from evolve.solver.agent import Agent
from evolve.solver.context import Context, ContextWriter
from evolve.solver.search import Candidate, Search
from evolve.solver.votes import Vote, judge, vote
from evolve.store.records import Trajectory, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import ProgramError, body_length
from evolve.tools.results import preview
from evolve.tools.showing import essence
from evolve.workbench import Workbench
from toolstore import Tool

STRONG_VOTE = 3


@dataclass
class Solution:
    question: str
    searches: list[Search]
    context: Context
    vote: Vote
    verified: bool = False
    opinions: list[bool] = field(default_factory=list)
    draft: tuple[Tool, dict[str, Any]] | None = None
    """The shortest general program among the winners, and its arguments."""
    refusal: str = ""
    """Why no winner could become a tool."""

    @property
    def sentence(self) -> str:
        return next((winner.sentence for winner in self.vote.winners if winner.sentence), "")


class Solver:
    def __init__(self, bench: Workbench, gateway: Gateway, matcher: Matcher, maker: ToolMaker) -> None:
        self._bench = bench
        self._gateway = gateway
        self._maker = maker
        self.briefing = Briefing(bench, gateway)
        self._contexts = ContextWriter(bench, self.briefing, matcher)

    def solve(
        self,
        question: str,
        witness: Rows | None = None,
        without: str = "",
        searches: int = 0,
        remark: str = "",
    ) -> Task[Solution]:
        """`without` names the probe behind the question, which the solver must not see."""
        bench, models = self._bench, len(self._gateway.models)
        usual = 1 if witness is not None or self.briefing.is_guided(0) or self.briefing.template(0) else 2
        count = max(
            searches, models, usual if witness is not None else bench.settings.solver.samples or usual
        )
        if bench.catalog.can_act and witness is None:
            count = 1  # Each search would do the deed again.
        done = yield from all_of(
            self._search(question, witness, without, number, remark) for number in range(count)
        )
        candidates = [candidate for search, _ in done for candidate in search.candidates]
        return Solution(
            question, [search for search, _ in done], done[0][1], vote(bench, candidates, witness)
        )

    def verify(self, solution: Solution, witnessed: bool, judged: bool = True) -> Task[None]:
        """Decide whether the winning result stands. If so, draft its tool and give each leaf its verdict."""
        won = solution.vote
        strong = won.support >= STRONG_VOTE and won.support > 2 * won.against
        solution.verified = bool(won.winners) and (witnessed or strong)
        if solution.verified:
            # What follows adds to a verified answer, so running out of tokens does not undo it.
            with suppress(BudgetSpentError):
                yield from self._round_off(solution)
            self._draft(solution)
        if solution.verified and (judged or not witnessed):
            best = won.winners[0]
            assert best.effect.program is not None
            code = essence(self._bench.catalog, **vars(best.effect.program))
            solution.opinions = yield from judge(
                self._bench, solution.question, code, best.rows, len(self._gateway.models)
            )
            solution.verified = witnessed or 2 * sum(solution.opinions) >= len(solution.opinions)
        for search in solution.searches:
            self._mark_leaves(search, won.winners if solution.verified else [])

    def _search(
        self, question: str, witness: Rows | None, without: str, number: int, remark: str
    ) -> Task[tuple[Search, Context]]:
        bench, models = self._bench, len(self._gateway.models)
        planning = Meter()
        context = yield from metered(self._contexts.write(question, without, number, remark), planning)
        trajectory = Trajectory(
            id=key_of(bench.name, question, number, self._gateway.model(number).name, bench.settings.solver),
            source=bench.name,
            question="",
            model=self._gateway.model(number).name,
            format=bench.settings.solver.format,
            prompt=list(context.messages),
            functions=context.functions,
            plan=context.plan,
            procedure=context.procedure.title if context.procedure else "",
        )
        agent = Agent(bench, self.briefing, trajectory, number, first_sample=100 * (number // models))
        agent.steered = self.briefing.is_steered(number, question)
        search = Search(agent, question, without, witness)
        search.meter, search.wider = planning, self._contexts.widen(question, [without, *context.shown])
        search.tools = [tool for name in context.shown if (tool := bench.tools.get(name))]
        yield from search.run()
        return search, context

    def _round_off(self, solution: Solution) -> Task[None]:
        """Ask a guided model for its closing sentence, and one that copied a span for a tool to find it."""
        best = solution.vote.winners[0]
        search, nodes = best.search, best.search.trajectory.nodes
        if all(winner.is_span for winner in solution.vote.winners):
            hint = self._bench.catalog.prompts.text("solver.retry.extract", answer=best.rows[0][0])
            index = yield from metered(search.extend(nodes[best.node].parent, "extract", hint), search.meter)
            written = [c for c in search.candidates if c.node == index and c.sure and not c.is_span]
            solution.vote.winners += [c for c in written if self._bench.catalog.agree(c.rows, best.rows)]
        elif search.agent.guided and len(best.rows) * len(best.rows[0]) <= 5:
            index = yield from metered(search.extend(best.node, "finish"), search.meter)
            solution.vote.winners += [c for c in search.candidates if c.node == index and c.sentence]
            if nodes[index].cause:
                # The answer was right without it.
                search.candidates = [candidate for candidate in search.candidates if candidate.node != index]
                nodes.pop()

    def _draft(self, solution: Solution) -> None:
        # A program in doubt may be right by chance, and would often be the shortest.
        usable = [w for w in solution.vote.winners if w.effect.general and not (w.is_span or w.effect.doubts)]
        programs = [(w.effect.program, w.search.trajectory.model) for w in usable if w.effect.program]
        for program, model in sorted(programs, key=lambda each: body_length(each[0].code, each[0].function)):
            try:
                solution.draft = self._maker.draft(program, model, solution.question)
                return
            except ProgramError as error:
                solution.refusal = str(error)

    def _mark_leaves(self, search: Search, winners: list[Candidate]) -> None:
        say, trajectory = self._bench.catalog.prompts.text, search.trajectory
        trajectory.tokens = search.meter.tokens
        inner = {node.parent for node in trajectory.nodes}
        for index, node in enumerate(trajectory.nodes):
            if index in inner or not node.reply:
                continue
            candidate = next((each for each in search.candidates if each.node == index), None)
            right = candidate in winners and not node.cause
            node.verdict = "success" if right else "failure"
            if candidate and not (right or node.cause):
                node.cause = say("solver.say.outvoted", rows=preview(candidate.rows, 3, 120))
            elif not (right or node.cause):
                node.cause = say("solver.say.unfinished")
