"""Turns a vote into what is kept: the question's state, its trajectories, its tool and its lessons."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evolve.solver.actions import Candidate
from evolve.solver.solve import Solution
from evolve.store.records import Attempt, Finding, Note, Question, Trajectory, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import ProgramError, body_length
from evolve.tools.showing import plain_sentence
from toolstore import Tool
from toolstore.records import Evidence

WITNESS_ROWS = 2_000


@dataclass
class Tally:
    """The count of one vote."""

    winners: list[Candidate]
    """The candidates that gave the winning result, those without doubts first."""
    support: int
    """How many searches ended with that result."""
    against: int
    with_witness: bool = False
    """The winning result is the witness's."""
    opinions: list[bool] = field(default_factory=list)
    """What the judges said, if they were asked."""

    @property
    def sentence(self) -> str:
        return next((winner.sentence for winner in self.winners if winner.sentence), "")

    @property
    def caveat(self) -> str:
        return next((winner.caveat for winner in self.winners if winner.caveat), "")


@dataclass
class Outcome:
    """All that is kept of a question's searches. It is plain data, so it can travel between processes."""

    question: Question
    trajectories: list[Trajectory]
    wordings: list[str]
    tool: Tool | None = None
    """A draft, unless the question names it."""
    shortened: bool = False
    """The solver's code is shorter than the stored tool's, and replaces it."""
    evidence: Evidence = field(default_factory=Evidence)
    lessons: list[tuple[Note, bool]] = field(default_factory=list)
    """Each lesson that a search saw, and whether that search won."""


def overrule(question: Question) -> None:
    """The searches agree that the probe does not answer the question, so nothing of it is kept."""
    question.witness, question.tool, question.arguments = None, "", {}
    question.finding = Finding(key=question.finding.key, document=question.finding.document)


def settle(
    maker: ToolMaker, question: Question, solution: Solution, count: Tally, verified: bool,
    wordings: Sequence[str],
) -> Outcome:  # fmt: skip
    for search in solution.searches:
        search.mark_leaves(count.winners if verified else [])
        # A person's correction is a second question of the same words, and needs trajectories of its own.
        search.trajectory.id = key_of(search.trajectory.id, question.id)
        search.trajectory.question = question.id
    question.attempt = _attempt(question, solution, count, verified)
    question.procedure = solution.searches[0].trajectory.procedure
    outcome = Outcome(question, [s.trajectory for s in solution.searches], [question.text, *wordings])
    is_disputed = solution.is_disputed(maker.runner.catalog)
    if not (verified or (_stands_alone(question) and not is_disputed)):
        missed = (
            "the searches and its witness differ" if is_disputed else "the solver did not reach its witness"
        )
        question.reject("vote", missed if question.witness else "too few votes agreed")
        return outcome
    question.status = "kept"
    question.rows = (question.witness or count.winners[0].rows)[:WITNESS_ROWS]
    _prefer_stored_tool(maker, question, count)
    # A tool that its author has described is not given up for shorter code.
    probe = question.finding.probe
    is_final = question.finding.is_one_off or bool(probe and probe.description and question.origin == "model")
    draft, refusal = drafted(maker, solution, count) if verified and not is_final else (None, "")
    if question.tool or not question.finding.is_one_off:
        _choose_tool(maker, outcome, draft, count)
    question.reason = "" if outcome.tool else refusal
    catalog = maker.runner.catalog
    question.answer = count.sentence or plain_sentence(catalog, question.finding.statement, question.rows)
    for search in solution.searches:
        helped = any(winner in search.candidates.values() for winner in count.winners)
        seen = {note.id: note for note in (*search.lessons, *solution.searches[0].prompt.principles)}
        outcome.lessons += [(lesson, helped) for lesson in seen.values()]
    return outcome


def _stands_alone(question: Question) -> bool:
    """A user's answer needs no solver, nor does a built-in tool's whose wording is beyond doubt."""
    exact = question.finding.exact and not (question.procedure or question.wording.needs_solving)
    return bool(question.witness) and (question.origin == "user" or exact)


def _attempt(question: Question, solution: Solution, count: Tally, verified: bool) -> Attempt:
    first = solution.searches[0]
    claims = [(index, each) for index, each in first.candidates.items() if not each.effect.doubts]
    if not (claims and (question.witness or solution.problem.witness)):
        return Attempt(solved=verified)
    index, claim = claims[0]
    right, clean = claim in count.winners, not any(node.failure for node in first.trajectory.nodes[:index])
    return Attempt(solved=verified, first_try=right and clean, first_claim=right)


def _prefer_stored_tool(maker: ToolMaker, question: Question, count: Tally) -> None:
    """If one call of a stored tool is the answer, the question is that tool's, and no second one is made."""
    for effect in (
        winner.effect for winner in count.winners if question.finding.probe and not winner.is_span
    ):
        calls = [access for access in effect.result.accesses if access.method == "call"]
        tool = maker.runner.tools.get(calls[0].subject) if effect.call and len(calls) == 1 else None
        if tool and tool.origin != "builtin" and effect.general:
            question.tool, question.arguments = tool.name, calls[0].kwargs
            question.rows = effect.result.rows[:WITNESS_ROWS]
            return


def drafted(
    maker: ToolMaker, solution: Solution, count: Tally
) -> tuple[tuple[Tool, dict[str, Any]] | None, str]:
    """The shortest winning program that makes a general tool, with its arguments; or why none does."""
    # A program in doubt may be right by chance, and would often be the shortest.
    usable = [w for w in count.winners if w.effect.general and not (w.is_span or w.effect.doubts)]
    programs = [
        (w.effect.program, solution.candidates[w].trajectory.model) for w in usable if w.effect.program
    ]
    refusal = ""
    for program, model in sorted(programs, key=lambda each: body_length(each[0].code, each[0].function)):
        try:
            return maker.draft(program, model, solution.problem.question), ""
        except ProgramError as error:
            refusal = str(error)
    return None, refusal


def _choose_tool(
    maker: ToolMaker, outcome: Outcome, draft: tuple[Tool, dict[str, Any]] | None, count: Tally
) -> None:
    """The question's own tool or probe if it has one, and else the solver's draft."""
    question, runner = outcome.question, maker.runner
    stored = runner.tools.get(question.tool) if question.tool else None
    if stored and stored.retired:
        stored, question.arguments = runner.tools.resolve(stored, question.arguments)
    if tool := stored or question.finding.probe:
        outcome.shortened = draft is not None and maker.adopt_if_shorter(tool, draft[0])
    elif draft:
        tool, question.arguments = draft
    else:
        return
    outcome.tool, question.tool = tool, stored.name if stored else ""
    rows = runner.call(tool, question.arguments).rows[:WITNESS_ROWS]
    outcome.evidence = Evidence(
        asked=1,
        solved=int(runner.catalog.kind.equality.confirms(rows, question.rows)),
        votes_for=count.support + sum(count.opinions),
        votes_against=count.against + count.opinions.count(False),
    )
