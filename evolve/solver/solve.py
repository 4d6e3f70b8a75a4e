"""Runs the searches for a question: one for each model, and more where no witness can check them."""

from dataclasses import dataclass

from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import Meter, Task, all_of, metered
from evolve.solver.actions import Candidate
from evolve.solver.dfsdt import Problem, Search
from evolve.solver.policies.choice import Policies
from evolve.solver.policies.policy import Policy
from evolve.store.records import Question, Trajectory, key_of
from evolve.tools.maker import ToolMaker

STRONG_VOTE = 3
"""The searches that must agree before an answer with no witness is kept."""


@dataclass
class Solution:
    """The searches for one problem, before the vote."""

    problem: Problem
    searches: list[Search]

    @property
    def candidates(self) -> dict[Candidate, Search]:
        """Each candidate, with the search that found it."""
        return {each: search for search in self.searches for each in search.candidates.values()}

    @property
    def witness_is_a_vote(self) -> bool:
        """Against capable models a probe is one more voter. Against any other, it decides."""
        return self.problem.witness is not None and all(search.is_independent for search in self.searches)

    def is_disputed(self, catalog: Catalog) -> bool:
        """Whether a search has ended with another answer than the probe's."""
        witness, confirms = self.problem.witness or [], catalog.kind.equality.confirms
        return self.witness_is_a_vote and not all(confirms(each.rows, witness) for each in self.candidates)


class Solver:
    """Searches for answers about one source, with one list of models."""

    def __init__(self, env: Environment, gateway: Gateway, matcher: Matcher, maker: ToolMaker) -> None:
        self.env = env
        self.gateway = gateway
        self.matcher = matcher
        self.maker = maker
        self.policies = Policies(env, matcher)

    def policy(self, question: str, voter: int = 0) -> Policy:
        return self.policies.for_search(self.gateway.model(voter), question)

    def solve(self, question: Question) -> Task[Solution]:
        """Search often enough for the vote to decide whether the question is kept."""
        problem = Problem(question.text, question.witness, question.tool, is_owners=question.origin == "user")
        solution = yield from self.search(problem, at_least=STRONG_VOTE if question.witness is None else 1)
        if solution.is_disputed(self.env.catalog):
            # Either side may be wrong. More searches, which know nothing of the others, settle it.
            voters = range(len(solution.searches), STRONG_VOTE)
            solution.searches += yield from all_of(self._search(problem, voter) for voter in voters)
        return solution

    def search(self, problem: Problem, at_least: int = 1) -> Task[Solution]:
        count = self.searches_for(problem, at_least)
        return Solution(problem, (yield from all_of(self._search(problem, voter) for voter in range(count))))

    def searches_for(self, problem: Problem, at_least: int = 1) -> int:
        if problem.witness is not None:
            return max(at_least, len(self.gateway.models))
        if self.env.catalog.kind.has_side_effects:
            return 1  # Each further search would make the change again.
        samples = self.env.settings.solver.samples or self.policy(problem.question).limits.samples
        return max(at_least, len(self.gateway.models), samples)

    def _search(self, problem: Problem, voter: int) -> Task[Search]:
        env, model, policy = self.env, self.gateway.model(voter), self.policy(problem.question, voter)
        planning = Meter()
        prompt = yield from metered(
            policy.prompt(problem.question, problem.without, voter, problem.remark), planning
        )
        trajectory = Trajectory(
            id=key_of(env.name, problem.question, voter, model.name, env.settings.solver),
            source=env.name,
            question="",
            model=model.name,
            format=env.settings.solver.format,
            prompt=list(prompt.messages),
            functions=prompt.functions,
            plan=prompt.plan,
            procedure=prompt.procedure.title if prompt.procedure else "",
        )
        first_sample = 100 * (voter // len(self.gateway.models))
        search = Search(env.runner, policy, problem, prompt, trajectory, voter, first_sample)
        search.meter = planning
        yield from search.run()
        return search
