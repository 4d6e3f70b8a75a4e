"""Fits the weights of named features: a conditional logit over a question's candidates and "none of them"."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize

Case = list[tuple[Mapping[str, float], bool]]
"""Each candidate's features, and whether its result is right."""


def fit(cases: list[Case], prior: Mapping[str, float], strength: float) -> dict[str, float]:
    """Rare features stay near their prior weight. No weight but the bias may be positive."""
    names, start = list(prior), np.array(list(prior.values()))
    penalties = np.array([name != "bias" for name in names])
    # The first row of each case is "none of them".
    features = np.zeros((len(cases), max(map(len, cases)) + 1, len(names)))
    offered, right = np.zeros((2, *features.shape[:2]))
    for at, case in enumerate(cases):
        features[at, 1 : len(case) + 1] = [[found.get(name, 0.0) for name in names] for found, _ in case]
        offered[at, : len(case) + 1] = 1
        right[at, : len(case) + 1] = [not any(is_so for _, is_so in case), *(is_so for _, is_so in case)]

    def loss(weights: Any) -> tuple[float, Any]:
        odds = np.exp(features @ weights) * offered + 1e-30
        everything, wanted = odds.sum(1, keepdims=True), (odds * right).sum(1, keepdims=True)
        gradient = np.einsum("qm,qmf->f", odds / everything - odds * right / wanted, features)
        away = penalties * (weights - start)
        return float(
            np.log(everything / wanted).sum() + strength * away @ away
        ), gradient + 2 * strength * away

    best = minimize(loss, start, jac=True, bounds=[(None, 0.0 if penalty else None) for penalty in penalties])
    print(f"loss {best.fun / len(cases):.3f} a question, over {len(cases)}")
    return dict(zip(names, best.x, strict=True))


def write(weights: Mapping[str, float], beside: str) -> None:
    lines = ["# Written by experiments/weights.py.", *(f"{name} = {w:.2f}" for name, w in weights.items())]
    Path(beside).with_name("weights.toml").write_text("\n".join(lines) + "\n")
