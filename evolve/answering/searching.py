"""The slow path of `ask`: a model's search, weighed against the fast guess."""

from evolve.answering.answer import SURE, Answer, ToolCall, citations, fill, stored_calls, unanswered
from evolve.answering.composer.composer import COMPOSED
from evolve.environment import Environment
from evolve.matching.chaining import CHAIN
from evolve.matching.fast import Guess
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import PromptRefusedError, Task
from evolve.solver.dfsdt import Problem
from evolve.solver.keep import keep
from evolve.solver.solve import Solution, Solver
from evolve.solver.vote import tally, vote
from evolve.store.records import Failure, Finding, Question, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.results import Result

_WORTH_KEEPING = 0.3
# A model's record starts as this many claims, of which this share was right.
_PRIOR_CLAIMS, _PRIOR_SHARE = 10, 0.55
_BEATS_A_WEAK_SEARCH = 0.1
"""A fast guess of this confidence is right more often than a small model's search that differs from it."""


class Searcher:
    """Improves on fast answers about one source, with one list of models."""

    def __init__(self, env: Environment, matcher: Matcher, gateway: Gateway) -> None:
        self._env, self._catalog = env, env.catalog
        self._solver = Solver(env, gateway, matcher, ToolMaker(env.runner))
        self._record = _record_of(gateway.model(0).name, env)

    def improve(self, fast: Answer, guess: Guess | None, learn: bool) -> Task[Answer]:
        """With `learn`, an answer that passes a campaign's vote is kept as a tool."""
        try:
            if learn:
                return (yield from self._learn(fast, guess))
            if self._is_settled(fast):
                return fast
            return self._weigh(fast, (yield from self._solver.search(Problem(fast.question))))
        except PromptRefusedError as error:
            status = "unsure" if fast.rows else "unanswered"
            return fast.model_copy(update={"status": status, "doubts": [*fast.doubts, str(error)]})

    def _learn(self, fast: Answer, guess: Guess | None) -> Task[Answer]:
        solver, name, store = self._solver, self._env.name, self._env.store
        question = Question(id=key_of(name, fast.question), source=name, text=fast.question, origin="user")
        solution = yield from solver.solve(question)
        winners = tally(self._catalog, solution).winners
        # A stored tool that already gives the answer learns the wording, and no second tool is made.
        stored = guess if guess and guess.match.tool.origin != COMPOSED else None
        if stored and winners and self._catalog.agree(stored.result.rows, winners[0].rows):
            tool, question.arguments = stored.match.tool, stored.match.arguments
            if tool.name == CHAIN:
                question.finding = Finding(probe=tool)
            else:
                question.tool = tool.name
        outcome = yield from vote(solver, question, solution)
        answer, earlier = self._weigh(fast, solution), store.get(Question, question.id)
        if question.solved and not answer.doubts and not (earlier and earlier.solved):
            keep(store, solver.maker, solver.matcher, [outcome])
        return answer

    def _trust(self, question: str) -> tuple[float, bool]:
        """The chance that one search is right, and whether the policy puts a limit on that."""
        limit = self._solver.policy(question).limits.trust
        return min(self._record, limit), limit < 1

    def _is_settled(self, fast: Answer) -> bool:
        """One weak search could neither replace this guess nor make it sure, so it is not paid for."""
        kind, (trust, is_weak) = self._catalog.kind, self._trust(fast.question)
        alone = self._solver.searches_for(Problem(fast.question)) == 1
        if not (is_weak and alone) or kind.documents or kind.has_side_effects:
            return False
        confirmable = not fast.doubts and 1 - (1 - trust) * (1 - fast.confidence) >= SURE
        return bool(fast.rows) and fast.confidence > _BEATS_A_WEAK_SEARCH and not confirmable

    def _weigh(self, fast: Answer, solution: Solution) -> Answer:
        tokens = sum(search.meter.tokens for search in solution.searches)
        return self._likelier(fast, solution).model_copy(update={"path": "slow", "tokens": tokens})

    def _likelier(self, fast: Answer, solution: Solution) -> Answer:
        """The search's answer, unless the fast guess is the likelier."""
        count, answer = tally(self._catalog, solution), unanswered(self._catalog, fast.question)
        if not count.winners:
            gave_up = all(s.trajectory.nodes[-1].failure == Failure.GAVE_UP for s in solution.searches)
            return answer if gave_up and (fast.doubts or fast.confidence < _WORTH_KEEPING) else fast
        best, (trust, is_weak) = count.winners[0], self._trust(fast.question)
        result, program = best.effect.result, best.effect.program
        assert program is not None
        # Samples of one prompt err together, so each further vote counts for half.
        confidence = (1 - (1 - trust) ** ((count.support + 1) / 2)) * count.support / len(solution.searches)
        agreed = self._catalog.agree(best.rows, fast.rows)
        # A guess never vetoes a capable model if it is in doubt, or if all the searches agree.
        unanimous = count.support == len(solution.searches) > 1 and trust >= _PRIOR_SHARE**2
        bar = _BEATS_A_WEAK_SEARCH if is_weak else 1 if fast.doubts or unanimous else confidence
        outweighed = fast.rows and fast.confidence > bar
        if outweighed and not (agreed or result.read_prose or result.side_effects):
            return fast
        if agreed and not fast.doubts:
            confidence = 1 - (1 - confidence) * (1 - fast.confidence)
        answer.doubts = [*best.effect.doubts, *(fast.doubts if agreed and trust < SURE else [])]
        own = ToolCall(tool=program.function, arguments=program.arguments, code=program.code)
        answer.calls = stored_calls(result) if best.effect.call else [own, *stored_calls(result)]
        fill(answer, self._catalog, Result(best.rows, ["answer"]) if best.is_span else result, confidence)
        if best.is_span:
            answer.citations = citations(result, best.rows)
        answer.sentence = count.sentence or (fast.sentence if agreed else answer.sentence)
        return answer


def _record_of(model: str, env: Environment) -> float:
    """The chance that one search is right, from how often the model's first claim was in campaigns."""
    attempts = [q.attempt for q in env.store.each(Question, env.name) if q.provenance.model == model]
    claims = [each.first_claim for each in attempts if each and each.first_claim is not None]
    # What no stored tool answers is about as hard as two of a campaign's questions together.
    return ((sum(claims) + _PRIOR_SHARE * _PRIOR_CLAIMS) / (len(claims) + _PRIOR_CLAIMS)) ** 2
