"""A floor under the accuracy with no model, on dev questions that people wrote."""

from pathlib import Path

import pytest

from experiments.no_model import answered, explored, questions_by_source

SHARED = Path(__file__).parents[3] / "shared" / "data"


@pytest.mark.skipif(not SHARED.exists(), reason="needs the benchmark data in ../shared")
@pytest.mark.parametrize(
    ("data_set", "file", "right", "surely_right", "surely_wrong"),
    [
        ("kaggledbqa", "GeoNuclearData.sqlite", 15, 4, 0),
        ("databench", "Books.csv", 8, 4, 3),
        ("defog", "restaurants.sqlite", 15, 8, 0),
    ],
)
def test_no_accuracy_is_lost(tmp_path, data_set, file, right, surely_right, surely_wrong):
    """Tighten the counts when the code does better."""
    source = SHARED / data_set / file
    questions = questions_by_source(SHARED, f"{data_set}/dev")[source]

    outcomes = answered(explored(source, tmp_path), questions).values()

    sure = [outcome["right"] for outcome in outcomes if outcome["status"] == "answered"]
    assert sum(outcome["right"] for outcome in outcomes) >= right
    assert sure.count(True) >= surely_right
    assert sure.count(False) <= surely_wrong
