"""Decides whether a question's answer stands. Campaigns and `ask --learn` both decide here."""

from collections.abc import Sequence
from contextlib import suppress

from evolve.catalog import Catalog
from evolve.models.tasks import BudgetSpentError, Call, PromptRefusedError, Task, all_of, complete
from evolve.solver.actions import Candidate
from evolve.solver.outcome import Outcome, Tally, settle
from evolve.solver.solve import STRONG_VOTE, Solution, Solver
from evolve.store.records import Question
from evolve.tools.results import preview
from evolve.tools.showing import essence


def vote(
    solver: Solver, question: Question, solution: Solution, wordings: Sequence[str] = ()
) -> Task[Outcome]:
    """With a witness, one search must reach it. With none, a strong majority and half the judges must agree.

    `wordings` are other ways to put the question, which its tool will learn. Nothing is written.
    """
    catalog, witnessed = solver.env.catalog, question.witness is not None
    count = tally(catalog, solution)
    strong = count.support >= STRONG_VOTE and count.support > 2 * count.against
    verified = bool(count.winners) and (witnessed or strong)
    if verified:
        # The answer is already verified, and a call that cannot be made does not undo that.
        with suppress(BudgetSpentError, PromptRefusedError):
            yield from _round_off(catalog, solution, count.winners)
    # A stored tool that gave the witness needs no judge.
    if verified and not (witnessed and question.tool):
        count.opinions = yield from _judge(
            catalog, question.text, count.winners[0], len(solver.gateway.models)
        )
        verified = witnessed or 2 * sum(count.opinions) >= len(count.opinions)
    question.provenance.model = solver.gateway.model(0).name
    return settle(solver.maker, question, solution, count, verified, wordings)


def tally(catalog: Catalog, solution: Solution) -> Tally:
    """Compare the candidates by value. With a witness, only its result can win."""
    candidates, witness = solution.candidates, solution.problem.witness
    classes: list[list[Candidate]] = []
    for candidate in sorted(candidates, key=lambda each: bool(each.effect.doubts)):
        same = next((members for members in classes if catalog.agree(members[0].rows, candidate.rows)), None)
        if same is None:
            classes.append([candidate])
        else:
            same.append(candidate)

    def support(members: list[Candidate]) -> int:
        return len({candidates[member] for member in members if not member.effect.doubts})

    if witness is None:
        winners = max(classes, key=support, default=[])
    else:
        # A doubt is overruled where the model stood by its answer and the witness bears it out.
        winners = [c for members in classes for c in members if c.sure and catalog.agree(c.rows, witness)]
    return Tally(winners, support(winners), sum(not c.effect.doubts and c not in winners for c in candidates))


def _round_off(catalog: Catalog, solution: Solution, winners: list[Candidate]) -> Task[None]:
    """Ask for what the winners lack: code that finds a copied span, or the answer in words."""
    best, before = winners[0], solution.candidates
    if all(winner.is_span for winner in winners):
        yield from before[best].ask_for_tool(best)
        written = [c for c in solution.candidates if c not in before and c.sure and not c.is_span]
        winners += [each for each in written if catalog.agree(each.rows, best.rows)]
    elif before[best].policy.needs_sentence(best):
        yield from before[best].ask_for_sentence(best)
        winners += [each for each in solution.candidates if each not in before and each.sentence]


def _judge(catalog: Catalog, question: str, answer: Candidate, judges: int) -> Task[list[bool]]:
    """Each model's opinion of whether the code answers the question. A reply that was cut off is none."""
    assert answer.effect.program is not None
    yes, no = catalog.prompts["solver.judge.yes"], catalog.prompts["solver.judge.no"]
    code, rows = essence(catalog, **vars(answer.effect.program)), preview(answer.rows, 3, 200)
    messages = catalog.prompts.messages("solver.judge", question=question, code=code, rows=rows)
    replies = yield from all_of(
        complete(Call("judge", messages, pattern=f"{yes}|{no}", voter=voter)) for voter in range(judges)
    )
    whole = (reply.text for reply in replies if reply.finish == "stop")
    return [text.strip(' \n*"').casefold().startswith(yes) for text in whole]
