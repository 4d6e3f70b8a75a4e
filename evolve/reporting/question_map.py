"""Lays questions out on a plane, so that those near in meaning lie together."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evolve.reporting.tallies import Asked
from toolstore.embedding import Embedder, Vectors

FEWEST_MAPPED = 3
_FEWEST_FOR_NEIGHBOURS = 30
_MOST_REGIONS, _SMALLEST_REGION = 8, 4


@dataclass(frozen=True)
class Dot:
    """Both coordinates run from 0 to 1."""

    x: float
    y: float
    question: Asked


@dataclass(frozen=True)
class Region:
    centre: Dot
    size: int


def question_map(questions: Sequence[Asked], embedder: Embedder) -> tuple[list[Dot], list[Region]]:
    """Each region, the largest first, is named by the question nearest to its middle."""
    if len({question.text for question in questions}) < FEWEST_MAPPED:
        return [], []
    from sklearn.cluster import KMeans

    places = _places(embedder.embed([question.text for question in questions]))
    dots = [Dot(float(x), float(y), question) for (x, y), question in zip(places, questions, strict=True)]
    count = min(_MOST_REGIONS, max(1, len(np.unique(places.round(3), axis=0)) // _SMALLEST_REGION))
    clusters = KMeans(count, n_init=3, random_state=0).fit(places)
    nearest, sizes = clusters.transform(places).argmin(axis=0), np.bincount(clusters.labels_, minlength=count)
    regions = [Region(dots[at], int(size)) for at, size in zip(nearest, sizes, strict=True)]
    return dots, sorted(regions, key=lambda region: -region.size)


def _places(vectors: Vectors) -> Vectors:
    """t-SNE keeps neighbours together, but makes up distances among a handful of points."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if len(vectors) < _FEWEST_FOR_NEIGHBOURS:
        projection = PCA(2, random_state=0)
    else:
        projection = TSNE(perplexity=min(30, len(vectors) // 4), max_iter=500, random_state=0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Texts may embed alike.
        places = np.nan_to_num(projection.fit_transform(vectors))
    places -= places.min(axis=0)
    return np.asarray(places / np.maximum(places.max(axis=0), 1e-9))
