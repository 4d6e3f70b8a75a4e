from itertools import islice

import numpy as np

from evolve.explorer.diversity import at_random, k_center


def around(*degrees):
    angles = np.radians(degrees)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


def test_the_next_is_the_farthest_from_what_is_there_and_from_earlier_picks():
    assert list(k_center(around(5, 170, 180, 90), around(0), np.ones(4))) == [2, 3, 1, 0]


def test_weights_tip_the_choice_and_zero_excludes():
    weights = np.array([1.0, 0.1, 0.0])
    assert list(k_center(around(90, 170, 180), around(0), weights)) == [0, 1]
    assert sorted(at_random(weights, seed=0)) == [0, 1]


def test_small_clusters_are_reached_where_random_picks_stay_in_the_large_one():
    clusters = np.array([0] * 96 + [1, 2, 3, 4])
    points = around(*(72 * clusters + np.random.default_rng(0).uniform(-5, 5, 100)))

    diverse = islice(k_center(points, points[:0], np.ones(100)), 5)
    random = islice(at_random(np.ones(100), seed=0), 5)

    assert len(set(clusters[list(random)])) < len(set(clusters[list(diverse)])) == 5
