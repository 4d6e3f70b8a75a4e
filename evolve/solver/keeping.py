"""Writes a solution to the store: its trajectories, its tool and what its lessons were worth."""

from evolve.matching.matcher import Matcher
from evolve.solver.reflection import credit
from evolve.solver.solver import Solution
from evolve.store.records import Question
from evolve.toolmaking.maker import ToolMaker
from evolve.toolmaking.showing import plain_sentence
from evolve.workbench import Workbench
from toolstore import Tool

WITNESS_ROWS = 2_000


def keep(
    bench: Workbench,
    maker: ToolMaker,
    matcher: Matcher,
    question: Question,
    solution: Solution,
    wordings: list[str],
) -> None:
    """`wordings` are other ways to put the question. The caller holds the transaction."""
    first = solution.searches[0]
    claims = [candidate for candidate in first.candidates if not candidate.effect.doubts]
    question.attempted, question.solved = True, solution.verified
    question.procedure = first.trajectory.procedure
    question.first_claim = claims[0] in solution.vote.winners if claims and question.witness else None
    question.first_try = bool(question.first_claim) and not any(
        node.cause for node in first.trajectory.nodes[: claims[0].node]
    )
    for search in solution.searches:
        search.trajectory.question = question.id
        bench.store.save(search.trajectory)
    # The grammar's and the user's answers stand alone. A model's program or a procedure needs a second word.
    checked = question.query is not None and not (question.procedure or question.needs_solving)
    trusted = question.origin == "user" or checked
    if not (solution.verified or (trusted and question.witness)):
        reason = "the solver did not reach its witness" if question.witness else "too few votes agreed"
        bench.store.save(question.reject("vote", reason))
        return
    question.status = "kept"
    question.rows = (question.witness or solution.vote.winners[0].rows)[:WITNESS_ROWS]
    if tool := _tool(bench, maker, question, solution, [question.text, *wordings]):
        question.tool = tool.name
        matcher.know(tool)
    question.reason = "" if tool else solution.refusal
    question.answer = solution.sentence or plain_sentence(bench, question.reading, question.rows)
    for search in solution.searches:
        for lesson in {note.id: note for note in (*search.lessons, *solution.context.principles)}.values():
            credit(bench.store, lesson, any(winner.search is search for winner in solution.vote.winners))
    bench.store.save(question)


def _tool(
    bench: Workbench, maker: ToolMaker, question: Question, solution: Solution, wordings: list[str]
) -> Tool | None:
    stored = bench.tools.get(question.tool) if question.tool else None
    if stored and stored.retired:
        stored, question.arguments = bench.tools.resolve(stored, question.arguments)
    if stored or question.probe:
        tool, arguments = stored or question.probe, question.arguments
        assert tool is not None
        if solution.draft and solution.verified:
            maker.adopt_if_shorter(tool, solution.draft[0])
    elif solution.draft and solution.verified:
        tool, arguments = solution.draft
        question.arguments = arguments
    else:
        return None
    evidence = tool.evidence
    evidence.asked += 1
    evidence.solved += bench.agree(bench.call(tool, arguments).rows[:WITNESS_ROWS], question.rows)
    evidence.votes_for += solution.vote.support + sum(solution.opinions)
    evidence.votes_against += solution.vote.against + solution.opinions.count(False)
    if stored is None:
        return maker.admit(tool, arguments, wordings)
    maker.teach(tool, arguments, wordings)
    bench.tools.save(tool)
    return tool
