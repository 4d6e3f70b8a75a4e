"""Settles a question by its solution, and stores the trajectories, the tool and the lessons' worth."""

from dataclasses import dataclass, field

from evolve.matching.matcher import Matcher
from evolve.solver.reflection import credit
from evolve.solver.solver import Solution
from evolve.store.records import Note, Question, Trajectory, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.showing import plain_sentence
from evolve.workbench import Workbench
from toolstore import Tool
from toolstore.records import Evidence

WITNESS_ROWS = 2_000


@dataclass
class Verdict:
    """All that is kept of a solution. It is plain data, so it can travel between processes."""

    question: Question
    trajectories: list[Trajectory]
    wordings: list[str]
    tool: Tool | None = None
    """A draft, unless the question names it."""
    shortened: bool = False
    evidence: Evidence = field(default_factory=Evidence)
    lessons: list[tuple[Note, bool]] = field(default_factory=list)


def settle(
    bench: Workbench, maker: ToolMaker, question: Question, solution: Solution, wordings: list[str]
) -> Verdict:
    """`wordings` are other ways to put the question. Nothing is written."""
    first = solution.searches[0]
    claims = [candidate for candidate in first.candidates if not candidate.effect.doubts]
    question.attempted, question.solved = True, solution.verified
    question.procedure = first.trajectory.procedure
    question.first_claim = claims[0] in solution.vote.winners if claims and question.witness else None
    question.first_try = bool(question.first_claim) and not any(
        node.cause for node in first.trajectory.nodes[: claims[0].node]
    )
    for search in solution.searches:
        # A person's correction is a second question of the same words.
        search.trajectory.id = key_of(search.trajectory.id, question.id)
        search.trajectory.question = question.id
    verdict = Verdict(question, [s.trajectory for s in solution.searches], [question.text, *wordings])
    # The grammar's and the user's answers stand alone. A model's program or a procedure needs a second word.
    checked = question.query is not None and not (question.procedure or question.needs_solving)
    trusted = question.origin == "user" or checked
    if not (solution.verified or (trusted and question.witness)):
        reason = "the solver did not reach its witness" if question.witness else "too few votes agreed"
        question.reject("vote", reason)
        return verdict
    question.status = "kept"
    question.rows = (question.witness or solution.vote.winners[0].rows)[:WITNESS_ROWS]
    _choose_tool(bench, maker, verdict, solution)
    question.reason = "" if verdict.tool else solution.refusal
    question.answer = solution.sentence or plain_sentence(bench.catalog, question.reading, question.rows)
    for search in solution.searches:
        helped = any(winner.search is search for winner in solution.vote.winners)
        seen = {note.id: note for note in (*search.lessons, *solution.context.principles)}
        verdict.lessons += [(lesson, helped) for lesson in seen.values()]
    return verdict


def keep(bench: Workbench, maker: ToolMaker, matcher: Matcher, verdict: Verdict) -> None:
    """The caller holds the transaction."""
    question = verdict.question
    if tool := verdict.tool:
        if question.tool and (stored := bench.tools.get(question.tool)):
            # Another question may have changed it since.
            if verdict.shortened:
                maker.adopt_code(stored, tool)
            stored.evidence.add(verdict.evidence)
            maker.teach(stored, question.arguments, verdict.wordings)
            bench.tools.save(tool := stored)
        else:
            tool.evidence.add(verdict.evidence)
            tool = maker.admit(tool, question.arguments, verdict.wordings)
        question.tool = tool.name
        matcher.know(tool)
    for lesson, helped in verdict.lessons:
        credit(bench.store, lesson, helped)
    bench.store.save(*verdict.trajectories, question)


def _choose_tool(bench: Workbench, maker: ToolMaker, verdict: Verdict, solution: Solution) -> None:
    question, draft = verdict.question, solution.draft if solution.verified else None
    stored = bench.tools.get(question.tool) if question.tool else None
    if stored and stored.retired:
        stored, question.arguments = bench.tools.resolve(stored, question.arguments)
    if tool := stored or question.probe:
        verdict.shortened = draft is not None and maker.adopt_if_shorter(tool, draft[0])
    elif draft:
        tool, question.arguments = draft
    else:
        return
    verdict.tool, question.tool = tool, stored.name if stored else ""
    verdict.evidence = Evidence(
        asked=1,
        solved=int(
            bench.catalog.agree(
                bench.runner.call(tool, question.arguments).rows[:WITNESS_ROWS], question.rows
            )
        ),
        votes_for=solution.vote.support + sum(solution.opinions),
        votes_against=solution.vote.against + solution.opinions.count(False),
    )
