"""Counts the programs behind people's questions that a budget of chosen findings covers.

A program is a gold query with its values masked. A finding covers it if the finding's tool, given a
question's own values, is right on more than half of the program's questions. No language model takes part.
"""

import re
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path
from statistics import mean

import numpy as np

from evolve.explorer.seeds import Seeds
from evolve.matching.matcher import Matcher
from evolve.store.records import ProbeRecord
from evolve.training.scoring import is_right
from experiments.common import Database, builtin_store, databases, opened, parser_for, save

_BUDGET = 100
_SEEDS = range(5)
_MATCHES_RUN = 25


def covering_tools(database: Database, store: Path) -> list[set[str]]:
    """For each program, the tools that cover it."""
    programs: dict[str, list[set[str]]] = defaultdict(list)
    with opened(store) as (_, bench):
        matcher = Matcher(bench)
        found = matcher.match_all([matcher.link(known.question) for known in database.questions])
        for known, matches in zip(database.questions, found, strict=True):
            program = " ".join(re.sub(r"""'[^']*'|"[^"]*"|\b\d+\b""", "?", known.sql).casefold().split())
            tried = matches[:_MATCHES_RUN]
            programs[program].append(
                {m.tool.name for m in tried if is_right(bench.call(m.tool, m.arguments).rows, known)}
            )
    return [
        {
            tool
            for tool, count in Counter(t for tools in right for t in tools).items()
            if 2 * count > len(right)
        }
        for right in programs.values()
    ]


def choices(store: Path, selection: str) -> list[set[str]]:
    with opened(store, {"explorer": {"selection": selection}} if selection != "uniform" else None) as (
        _,
        bench,
    ):
        if selection == "uniform":
            names = [probe.id for probe in bench.store.each(ProbeRecord, bench.name)]
            return [set(np.random.default_rng(seed).permutation(names)[:_BUDGET]) for seed in _SEEDS]
        seeds = Seeds(bench, [])
        return [{draft.tool for draft in islice(seeds.choose([], False, seed), _BUDGET)} for seed in _SEEDS]


def main() -> None:
    given = parser_for(__doc__).parse_args()
    result = {}
    for benchmark, splits in (("geoquery", ["train", "dev"]), ("spider", ["dev"])):
        programs, covered = 0, {name: np.zeros(len(_SEEDS), int) for name in ("diverse", "random", "uniform")}
        for database in databases(given.data / benchmark, splits):
            store = builtin_store(given.runs, database.path)
            covering = covering_tools(database, store)
            programs += len(covering)
            for selection, counts in covered.items():
                counts += [
                    sum(bool(tools & chosen) for tools in covering) for chosen in choices(store, selection)
                ]
        result[benchmark] = {
            "programs": programs,
            **{name: counts.tolist() for name, counts in covered.items()},
        }
        print(benchmark, programs, {name: mean(counts.tolist()) for name, counts in covered.items()})
    save("diversity", {"findings_a_database": _BUDGET, **result})


if __name__ == "__main__":
    main()
