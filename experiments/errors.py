"""Sorts the fast path's errors on Spider's dev questions by cause, without composition and with it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from evolve.answers import Rows, same_rows
from evolve.composing.composer import Composer
from evolve.matching.fast import Guess
from evolve.matching.matcher import RIVALS, Match, Matcher
from evolve.solver.guessing import Guesser
from evolve.training.scoring import is_right
from evolve.workbench import Workbench
from evolve.workspace.resources import Resources
from experiments.common import Known, parser_for, save
from experiments.study.design import Study
from experiments.study.running import bench_for
from experiments.study.stores import Stores

_STUDY = Path(__file__).with_name("studies") / "spider-dev.toml"


def cause(bench: Workbench, matcher: Matcher, known: Known, guess: Guess | None, rivals: list[Match]) -> str:
    """The first that holds. A candidate may be right by chance, so the first three are upper bounds."""

    def is_answer(match: Match) -> bool:
        return is_right(bench.call(match.tool, match.arguments).rows, known)

    if guess and is_right(guess.result.rows, known):
        return "right"
    if right := list(filter(is_answer, rivals)):
        same_tool = guess and any(match.tool.code == guess.match.tool.code for match in right)
        return "wrongly bound" if same_tool else "wrong tool"
    if any(map(is_answer, _plausible(bench, matcher, known))):
        return "not retrieved"
    return "wrong columns" if guess and _share_a_column(guess.result.rows, known) else "no tool covers it"


def _plausible(bench: Workbench, matcher: Matcher, known: Known) -> Iterator[Match]:
    """Stored tools as wide as the answer that read, besides keys, only what the known query names."""
    for tool in matcher.tools.values():
        columns = [bench.columns[name] for name in tool.reads if name in bench.columns]
        named = [name for name in tool.reads if name not in bench.columns]
        named += [column.name for column in columns if column.role != "key"]
        as_wide = known.answer and len(tool.result) == len(known.answer[0])
        if as_wide and all(name.casefold() in known.sql.casefold() for name in named):
            yield from matcher.against(known.question, tool)[:2]


def _share_a_column(rows: Rows, known: Known) -> bool:
    ours, theirs = (
        [[[cell] for cell in column] for column in zip(*each, strict=False)]
        for each in (rows, known.answer or [])
    )
    return any(same_rows(one, other) for one in ours for other in theirs)


def main() -> None:
    given, study = parser_for(__doc__).parse_args(), Study.read(_STUDY)
    sample = study.sample(given.data, None)
    store = Stores(study, [each.path for each in sample], given.runs, given.model, {}).of(study.arms[0])
    counts = {"stored tools": Counter[str](), "with composition": Counter[str]()}
    with closing(Resources(store)) as resources:
        for database in sample:
            bench = bench_for(resources, database, {})
            matcher = Matcher(bench)
            guesser, composer = Guesser(bench, matcher), Composer(bench, matcher)
            for known in database.questions:
                text, stored = known.question, matcher.match(known.question)[:RIVALS]
                counts["stored tools"][cause(bench, matcher, known, guesser.stored(text), stored)] += 1
                rivals = [*stored, *composer.compose(text)[:RIVALS]]
                counts["with composition"][cause(bench, matcher, known, guesser.guess(text), rivals)] += 1
    save("errors", counts)
    print(counts)


if __name__ == "__main__":
    main()
