"""Decides whether a question's answer stands. Campaigns and `ask --learn` both decide here."""

from collections.abc import Sequence
from contextlib import suppress

from evolve.catalog import Catalog
from evolve.models.tasks import BudgetSpentError, Call, PromptRefusedError, Task, all_of, complete
from evolve.solver.actions import Candidate
from evolve.solver.outcome import Outcome, Tally, drafted, overrule, settle
from evolve.solver.solve import STRONG_VOTE, Solution, Solver
from evolve.store.records import Question
from evolve.tools.results import preview
from evolve.tools.showing import essence


def vote(
    solver: Solver, question: Question, solution: Solution, wordings: Sequence[str] = ()
) -> Task[Outcome]:
    """An answer stands if it leads by more than two to one, a probe's witness counting as a voter.

    The owner's witness decides alone, as does any witness against a small model. With no witness, three
    searches and half the judges must agree. `wordings` are for the question's tool. Nothing is written.
    """
    catalog, witness = solver.env.catalog, question.witness
    count = tally(catalog, solution)
    if witness is not None and not solution.witness_is_a_vote:
        verified = bool(count.winners)
    elif count.with_witness:
        verified = bool(count.winners) and count.support + 1 > 2 * count.against
    else:
        verified = count.support >= STRONG_VOTE and count.support > 2 * (count.against + bool(witness))
    if verified and witness is None:
        count.opinions = yield from _judge(
            catalog, question.text, count.winners[0], len(solver.gateway.models)
        )
        verified = 2 * sum(count.opinions) >= len(count.opinions)
    if verified and witness is not None and not count.with_witness:
        overrule(question)
    if verified:
        # The answer is already verified, and a call that cannot be made does not undo that.
        with suppress(BudgetSpentError, PromptRefusedError):
            yield from _round_off(solver, question, solution, count)
    question.provenance.model = solver.gateway.model(0).name
    return settle(solver.maker, question, solution, count, verified, wordings)


def tally(catalog: Catalog, solution: Solution) -> Tally:
    """Compare the candidates by value. The witness's result wins, unless enough capable searches differ."""
    candidates, witness, confirms = (
        solution.candidates,
        solution.problem.witness,
        catalog.kind.equality.confirms,
    )
    classes: list[list[Candidate]] = []
    for candidate in sorted(candidates, key=lambda each: bool(each.effect.doubts)):
        same = next((members for members in classes if confirms(members[0].rows, candidate.rows)), None)
        if same is None:
            classes.append([candidate])
        else:
            same.append(candidate)

    def support(members: list[Candidate]) -> int:
        return len({candidates[member] for member in members if not member.effect.doubts})

    winners, with_witness = max(classes, key=support, default=[]), False
    if witness is not None:
        # A doubt is overruled where the model stood by its answer and the witness bears it out.
        borne_out = [c for members in classes for c in members if c.sure and confirms(c.rows, witness)]
        if not (solution.witness_is_a_vote and support(winners) > support(borne_out) + 1):
            winners, with_witness = borne_out, True
    against = sum(not c.effect.doubts and c not in winners for c in candidates)
    return Tally(winners, support(winners), against, with_witness)


def _round_off(solver: Solver, question: Question, solution: Solution, count: Tally) -> Task[None]:
    """Ask for what the winners lack: code that finds a span, a general tool, or the answer in words."""
    winners, before, agree = count.winners, solution.candidates, solver.env.catalog.agree
    best, search = winners[0], before[winners[0]]
    lacks_tool = not (question.tool or question.finding.probe)
    if all(winner.is_span for winner in winners):
        yield from search.ask_for_tool(best)
    elif search.policy.needs_sentence(best):
        yield from search.ask_for_sentence(best)
    elif search.policy.capable and lacks_tool and (fault := drafted(solver.maker, solution, count)[1]):
        yield from search.ask_to_mend(best, fault)
    new = (each for each in solution.candidates if each not in before and each.sure and not each.is_span)
    winners += [each for each in new if agree(each.rows, best.rows)]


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
