"""DiverseEvol (Wu et al.): k-center selection over embeddings, against what is already there."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from toolstore.embedding import Vectors


def k_center(candidates: Vectors, chosen: Vectors, weights: NDArray[np.float64]) -> Iterator[int]:
    """Candidates in order: next is the one whose weighted distance from those taken is greatest.

    Unweighted, the method would pick the oddest candidates first.
    """
    distances = 1 - (candidates @ chosen.T).max(axis=1) if len(chosen) else np.ones(len(candidates))
    left = weights > 0
    while left.any():
        pick = int(np.argmax(np.where(left, weights * np.maximum(distances, 1e-6), -1)))
        left[pick] = False
        distances = np.minimum(distances, 1 - candidates @ candidates[pick])
        yield pick


def at_random(weights: NDArray[np.float64], seed: int) -> Iterator[int]:
    """The baseline: the same weights, with no regard for what is there."""
    keys = np.random.default_rng(seed).exponential(size=len(weights)) / np.maximum(weights, 1e-300)
    return (int(index) for index in np.argsort(keys) if weights[index] > 0)
