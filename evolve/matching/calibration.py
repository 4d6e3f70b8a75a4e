"""Platt scaling of the matcher's odds, on wordings that it had not yet been taught."""

import math
from collections.abc import Sequence

import numpy as np

# The fit starts from the matcher's own odds, which weigh as much as this many wordings.
_PRIOR_STRENGTH = 40.0
_STEPS = 200
MOST_OUTCOMES = 2_000
"""Two numbers need no more, and the latest fit today's store best."""


def log_odds(odds: float) -> float:
    """Bounded, so that one outcome cannot rule the fit."""
    return math.log(min(max(odds, 1e-4), 1e4))


def calibrated_odds(odds: float, calibration: tuple[float, float]) -> float:
    slope, shift = calibration
    return float(odds**slope * math.exp(shift))


def fit(held_out: Sequence[tuple[float, bool]]) -> tuple[float, float]:
    """The slope and shift that best turn each log odds into its chance of being right."""
    identity = np.array([1.0, 0.0])
    inputs = np.array([(odds, 1.0) for odds, _ in held_out]).reshape(-1, 2)
    right = np.array([outcome for _, outcome in held_out], dtype=float)
    # A bound on the curvature makes every step safe.
    curvature = inputs.T @ inputs / 4 + _PRIOR_STRENGTH * np.eye(2)
    weights = identity.copy()
    for _ in range(_STEPS):
        predicted = 1 / (1 + np.exp(-inputs @ weights))
        gradient = inputs.T @ (predicted - right) + _PRIOR_STRENGTH * (weights - identity)
        weights -= np.linalg.solve(curvature, gradient)
    return max(float(weights[0]), 0.1), float(weights[1])
