"""Fits the weights of the matcher's or the composer's features, on train and dev questions."""

import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

from evolve.answering.composer import composer
from evolve.matching import matcher
from evolve.training.scoring import is_right
from experiments.common import Database, builtin_store, databases, empty_store, opened, parser_for
from experiments.fitting import Case, fit, write

_MATCHER_PRIOR, _MATCHER_STRENGTH = -2.0, 0.15
_COMPOSER_PRIOR, _COMPOSER_STRENGTH = Path(__file__).with_name("composer_prior.toml"), 3.0


def matched(database: Database, runs: Path) -> Iterator[Case]:
    with opened(builtin_store(runs, database.path)) as (_, env):
        finder = matcher.Matcher(env.catalog, env.tools)
        found = finder.match_all([finder.linker.link(known.question) for known in database.questions])
        for known, matches in zip(database.questions, found, strict=True):
            rivals = matches[: matcher.RIVALS]
            yield [(m.features, is_right(env.runner.call(m.tool, m.arguments).rows, known)) for m in rivals]


def composed(database: Database, runs: Path) -> Iterator[Case]:
    """The composed candidates of each question. One that finds nothing is left out, as `ask` drops it."""
    (runs / "empty").mkdir(parents=True, exist_ok=True)
    with opened(empty_store(runs / "empty" / f"{database.path.stem}.db", database.path)) as (_, env):
        compose = composer.Composer(env.catalog, matcher.Matcher(env.catalog, env.tools).linker).compose
        for known in database.questions:
            ran = (
                (m, env.runner.call(m.tool, m.arguments)) for m in compose(known.question)[: matcher.RIVALS]
            )
            yield [(m.features, is_right(result.rows, known)) for m, result in ran if result.found]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("part", choices=["matcher", "composer"])
    given = parser.parse_args()

    def cases_of(find: Callable[[Database, Path], Iterator[Case]], name: str, *splits: str) -> list[Case]:
        found = databases(given.data / name, splits)
        return [case for database in found for case in find(database, given.runs) if case]

    if given.part == "matcher":
        cases = cases_of(matched, "geoquery", "train") + cases_of(matched, "spider", "dev")
        write(fit(cases, dict.fromkeys(matcher.WEIGHTS, _MATCHER_PRIOR), _MATCHER_STRENGTH), matcher.__file__)
        return
    # Else Spider's many questions would make the composer too sure of any other way of asking.
    cases = 4 * cases_of(composed, "geoquery", "train")
    cases += cases_of(composed, "spider", "train", "dev") + cases_of(composed, "wtq", "dev")
    write(fit(cases, tomllib.loads(_COMPOSER_PRIOR.read_text()), _COMPOSER_STRENGTH), composer.__file__)


if __name__ == "__main__":
    main()
