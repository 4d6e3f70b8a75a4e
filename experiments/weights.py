"""Fits the matcher's weights on GeoQuery's train split and Spider's dev split.

The model is a conditional logit over a question's matches and "none of them". A match is right when its
result is. Every feature but the bias is a flaw, so no other weight may be positive.
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize

from evolve.matching import matcher
from evolve.training.scoring import is_right
from experiments.common import Database, builtin_store, databases, opened, parser_for

# Rare features stay near this weight.
_PRIOR, _PRIOR_STRENGTH = -2.0, 0.15

Case = list[tuple[dict[str, float], bool]]


def cases_of(database: Database, runs: Path) -> list[Case]:
    with opened(builtin_store(runs, database.path)) as (_, bench):
        finder = matcher.Matcher(bench)
        found = finder.match_all([finder.link(known.question) for known in database.questions])
        return [
            [
                (m.features, is_right(bench.call(m.tool, m.arguments).rows, known))
                for m in matches[: matcher.RIVALS]
            ]
            for known, matches in zip(database.questions, found, strict=True)
            if matches
        ]


def fit(cases: list[Case]) -> dict[str, float]:
    names = list(matcher.WEIGHTS)
    flaws = np.array([name != "bias" for name in names])
    # The first row of each case is "none of them".
    features = np.zeros((len(cases), matcher.RIVALS + 1, len(names)))
    offered, right = np.zeros((2, *features.shape[:2]))
    for at, case in enumerate(cases):
        features[at, 1 : len(case) + 1] = [[found.get(name, 0.0) for name in names] for found, _ in case]
        offered[at, : len(case) + 1] = 1
        right[at, : len(case) + 1] = [not any(is_so for _, is_so in case), *(is_so for _, is_so in case)]

    def loss(weights: Any) -> tuple[float, Any]:
        odds = np.exp(features @ weights) * offered + 1e-30
        everything, wanted = odds.sum(1, keepdims=True), (odds * right).sum(1, keepdims=True)
        gradient = np.einsum("qm,qmf->f", odds / everything - odds * right / wanted, features)
        away = flaws * (weights - _PRIOR)
        total = np.log(everything / wanted).sum() + _PRIOR_STRENGTH * away @ away
        return float(total), gradient + 2 * _PRIOR_STRENGTH * away

    bounds = [(None, 0.0 if flaw else None) for flaw in flaws]
    best = minimize(loss, np.array(list(matcher.WEIGHTS.values())), jac=True, bounds=bounds)
    print(f"loss {best.fun / len(cases):.3f} a question, over {len(cases)}")
    return dict(zip(names, best.x, strict=True))


def main() -> None:
    given = parser_for(__doc__).parse_args()
    tuning = [*databases(given.data / "geoquery", ["train"]), *databases(given.data / "spider", ["dev"])]
    weights = fit([case for database in tuning for case in cases_of(database, given.runs)])
    lines = ["# Written by experiments/matcher_weights.py.", *(f"{k} = {w:.2f}" for k, w in weights.items())]
    Path(matcher.__file__).with_name("weights.toml").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
