"""The candidates that a model's searches find."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evolve.answering.answer import ToolCall, citations, stored_calls
from evolve.answering.asker import Asker, Poll
from evolve.answering.candidates import Candidate, Rank
from evolve.matching.chaining import CHAIN
from evolve.models.gateway import Gateway
from evolve.models.tasks import PromptRefusedError, Task
from evolve.solver import actions
from evolve.solver.dfsdt import Problem, Search
from evolve.solver.keep import keep
from evolve.solver.solve import Solution, Solver
from evolve.solver.vote import tally, vote
from evolve.store.records import Failure, Finding, Question, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.results import Result, preview

# A model's record starts as this many claims, of which these shares were right.
_PRIOR_CLAIMS, _PRIOR_OF_A_CAPABLE, _PRIOR_OF_A_WEAK = 10, 0.8, 0.65
_MOST_FOR_A_WEAK = 0.5
"""A weak model copies what a campaign shows it, so its record flatters it. It is never sure on one word."""
# Its odds rise by up to this share, as the cosine with the nearest checked example goes from far to near.
_FOR_A_NEAR_EXAMPLE, _FAR, _NEAR = 0.4, 0.5, 0.9


class Searcher:
    """Adds the searches of one list of models to the polls about one source."""

    def __init__(self, asker: Asker, gateway: Gateway) -> None:
        env = self._env = asker.env
        self._asker = asker
        self._solver = Solver(env, gateway, asker.matcher, ToolMaker(env.runner))
        self._claims: dict[str, list[bool]] = {model.name: [] for model in gateway.models}
        for question in env.store.each(Question, env.name):
            if question.attempt and question.attempt.first_claim is not None:
                self._claims.get(question.provenance.model, []).append(question.attempt.first_claim)

    def is_capable(self, question: str) -> bool:
        return self._solver.policy(question).capable

    def search(self, poll: Poll, learn: bool) -> Task[Poll]:
        """With `learn`, an answer that passes a campaign's vote is kept as a tool."""
        try:
            if learn:
                yield from self._learn(poll)
            else:
                wrong = [preview(each.rows) for each in self._asker.owner.rated_wrong(poll.question)]
                remark = poll.say.text("answering.rated_wrong", answers=wrong)
                self._add(poll, (yield from self._solver.search(Problem(poll.question, remark=remark))))
        except PromptRefusedError as error:
            poll.doubts.append(str(error))
        return poll

    def _learn(self, poll: Poll) -> Task[None]:
        solver, name, store = self._solver, self._env.name, self._env.store
        question = Question(id=key_of(name, poll.question), source=name, text=poll.question, origin="user")
        solution = yield from solver.solve(question)
        winners, guess = tally(self._env.catalog, solution).winners, poll.verdict.best
        # A stored tool that already gives the answer learns the wording, and no second tool is made.
        stored = guess.match if guess and guess.origin != "composed" else None
        if guess and stored and winners and self._env.catalog.agree(guess.rows, winners[0].rows):
            question.arguments = stored.arguments
            if stored.tool.name == CHAIN:
                question.finding = Finding(probe=stored.tool)
            else:
                question.tool = stored.tool.name
        outcome = yield from vote(solver, question, solution)
        self._add(poll, solution)
        verdict, earlier = poll.verdict, store.get(Question, question.id)
        won = any(each.origin == "search" for each in verdict.agreeing)
        if question.solved and won and not verdict.doubts and not (earlier and earlier.solved):
            keep(store, solver.maker, solver.matcher, [outcome])

    def _add(self, poll: Poll, solution: Solution) -> None:
        poll.tokens += sum(search.meter.tokens for search in solution.searches)
        poll.is_searched = True
        found = [c for voter, s in enumerate(solution.searches) for c in self._candidates(poll, s, voter)]
        self._asker.add(poll, found)

    def _candidates(self, poll: Poll, search: Search, voter: int) -> Iterator[Candidate]:
        is_capable, odds = search.policy.capable, self._odds(search)
        last = search.trajectory.nodes[-1]
        if not search.candidates and last.failure == Failure.GAVE_UP:
            # It is a vote for the data having no answer.
            rank = Rank.TRUSTED if is_capable else Rank.GUESS
            said = last.step.thought if is_capable and last.step else ""
            doubt = said or poll.say["answering.doubts.gave_up"]
            yield Candidate("search", Result(), odds, rank, voter, doubts=[doubt])
        for found in _answers_of(search):
            result, program = found.effect.result, found.effect.program
            assert program is not None
            own = ToolCall(tool=program.function, arguments=program.arguments, code=program.code)
            # No guess by rules stands against a model that has read the prose.
            rank = Rank.TRUSTED if is_capable or result.read_prose else Rank.GUESS
            yield Candidate(
                "search",
                replace(result, rows=found.rows, columns=["answer"]) if found.is_span else result,
                odds,
                Rank.FINAL if result.side_effects else rank,
                voter,
                frozenset() if is_capable else frozenset(tool.name for tool in search.prompt.tools),
                calls=stored_calls(result) if found.effect.call else [own, *stored_calls(result)],
                sentence=found.sentence,
                citations=citations(result, found.rows if found.is_span else result.rows),
                faults=[] if is_capable else list(found.effect.doubts),
                doubts=[found.caveat] if found.caveat else [],
            )

    def _odds(self, search: Search) -> float:
        """That one search is right, from how often the model's first claim was in this source's campaigns."""
        claims, is_capable = self._claims.get(search.trajectory.model, []), search.policy.capable
        prior = _PRIOR_OF_A_CAPABLE if is_capable else _PRIOR_OF_A_WEAK
        record = (sum(claims) + prior * _PRIOR_CLAIMS) / (len(claims) + _PRIOR_CLAIMS)
        # For a weak model, what no stored tool answers is about as hard as two of a campaign's questions.
        chance = record if is_capable else min(record**2, _MOST_FOR_A_WEAK)
        nearness = 0 if is_capable else min(1.0, max(0.0, search.prompt.nearness - _FAR) / (_NEAR - _FAR))
        return chance / (1 - chance) * (1 + _FOR_A_NEAR_EXAMPLE * nearness)


def _answers_of(search: Search) -> Sequence[actions.Candidate]:
    """What the search stood by, with its sentence. If it stood by nothing, each result that it found."""
    found = list(search.candidates.values())
    if sure := [each for each in found if each.sure]:
        return [max(reversed(sure), key=lambda each: bool(each.sentence))]
    return list({repr(each.rows): each for each in found}.values())
