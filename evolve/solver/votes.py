"""Compares candidates by value, in one pool with the witness."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evolve.answers import Rows
from evolve.models.tasks import Call, Task, all_of, complete
from evolve.solver.search import Candidate
from evolve.tools.results import preview
from evolve.workbench import Workbench


@dataclass
class Vote:
    winners: list[Candidate] = field(default_factory=list)
    """The candidates that gave the winning result, those without doubts first."""
    support: int = 0
    """How many searches ended with that result."""
    against: int = 0


def vote(bench: Workbench, candidates: Sequence[Candidate], witness: Rows | None) -> Vote:
    """With a witness, only its result can win. Errors and empty results are never candidates."""
    classes: list[list[Candidate]] = []
    for candidate in sorted(candidates, key=lambda each: bool(each.effect.doubts)):
        same = next(
            (members for members in classes if bench.catalog.agree(members[0].rows, candidate.rows)), None
        )
        if same is None:
            classes.append([candidate])
        else:
            same.append(candidate)

    def support(members: list[Candidate]) -> int:
        return len({id(member.search) for member in members if not member.effect.doubts})

    if witness is None:
        winners = max(classes, key=support, default=[])
    else:
        # A doubt is overruled where the model stood by its answer and the witness bears it out.
        winners = [
            c for members in classes for c in members if c.sure and bench.catalog.agree(c.rows, witness)
        ]
    return Vote(winners, support(winners), sum(not c.effect.doubts and c not in winners for c in candidates))


def judge(bench: Workbench, question: str, code: str, rows: Rows, judges: int) -> Task[list[bool]]:
    """Each model's opinion of the question, the code and the result."""
    yes, no = bench.catalog.prompts["solver.judge.yes"], bench.catalog.prompts["solver.judge.no"]
    messages = bench.catalog.prompts.messages(
        "solver.judge", question=question, code=code, rows=preview(rows, 3, 200)
    )
    replies = yield from all_of(
        complete(Call("judge", messages, pattern=f"{yes}|{no}", voter=voter)) for voter in range(judges)
    )
    return [
        reply.text.rpartition("</think>")[2].strip(' \n*"').casefold().startswith(yes) for reply in replies
    ]
