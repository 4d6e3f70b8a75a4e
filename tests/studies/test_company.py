import pytest

from experiments.company import is_right


@pytest.mark.parametrize(
    ("rows", "known", "right"),
    [
        ([[12.3456]], [[12.35]], True),
        ([[12.34]], [[12.35]], False),
        ([[7.2]], [[7]], False),
        ([["b", "Y"], ["a", "X"]], [["x", "a"], ["y", "b"]], True),
        ([["a", "Y"], ["b", "X"]], [["x", "a"], ["y", "b"]], False),
        ([["a"], ["b"]], [["a"]], False),
        ([["a", 1]], [["a"]], False),
        ([], [["a"]], False),
    ],
)
def test_an_answer_is_right_if_it_rounds_to_the_known_rows(rows, known, right):
    assert is_right(rows, known) == right
