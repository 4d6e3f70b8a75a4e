import math
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.answers import is_empty, same_rows, same_span, same_text, token_f1

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
cells = st.none() | st.integers(-2, 2) | st.sampled_from([0.1, 1e9, -2.5e-9, "a", "b", "北京"])
tables = (
    st.integers(1, 9)
    .flatmap(lambda width: st.lists(st.tuples(*[cells] * width), min_size=1, max_size=6))
    .filter(lambda rows: not is_empty(rows))
)


def redressed(cell, random):
    if isinstance(cell, str):
        return f" {cell.upper()}\n"
    return cell and cell * (1 + random.uniform(-4e-7, 4e-7))


@seeded
@given(tables, st.randoms(use_true_random=True))
def test_the_order_of_rows_and_columns_case_and_rounding_do_not_matter(known, random):
    order = random.sample(range(len(known[0])), len(known[0]))
    dressed = {row: [redressed(row[index], random) for index in order] for row in known}
    found = [dressed[row] for row in known]
    assert same_rows(found, known, ordered=True)
    found = random.sample(found * 2, 2 * len(found))
    assert same_rows(found, known) and same_rows(known, found)


@seeded
@given(tables)
def test_an_extra_row_or_column_is_wrong(known):
    for found in ([*known, ("new",) * len(known[0])], [(*row, row[0]) for row in known]):
        assert not same_rows(found, known) and not same_rows(known, found)


@pytest.mark.parametrize(
    "found, known, right",
    [
        (1_000_000.9, 1_000_000, True),
        (1_000_001.1, 1_000_000, False),
        (1e-12, 0, False),
        (0, 0.0, True),
        (Decimal("2.50"), 2.5, True),
        (math.inf, math.inf, True),
        (math.inf, -math.inf, False),
        pytest.param(10**400, 10**400, True, id="huge"),
        pytest.param(10**400, 10**401, False, id="huger"),
        (" STRASSE ", "straße", True),
        ("a b", "ab", False),
        ("1", 1, False),
        (None, 0, False),
    ],
)
def test_cells(found, known, right):
    assert same_rows([[found]], [[known]]) is right


@pytest.mark.parametrize("rows", [[], [[]], [[None]], [[""]], [[" "]], [[None, ""], [None, None]]])
def test_an_empty_result_is_never_right(rows):
    assert is_empty(rows) and not same_rows(rows, rows)


def test_order_and_repeats_count_only_where_asked():
    for found in ([[2], [1]], [[1], [1], [2]]):
        assert same_rows(found, [[1], [2]])
        assert not same_rows(found, [[1], [2]], ordered=True)


def test_one_order_of_columns_must_serve_every_row():
    assert not same_rows([[1, 2], [4, 3]], [[1, 2], [3, 4]])
    assert not same_rows([["a", 1], ["b", 2]], [["a", 2], ["b", 1]])
    assert not same_rows([[1, 2], [3]], [[1, 2], [3]])


def test_neighbouring_identifiers_are_not_one_row():
    assert not same_rows([[20_240_001], [20_240_002]], [[20_240_001]])


def test_wide_rows_of_like_columns_are_decided():
    assert not same_rows([[0] * 30 + [1, 1]], [[0] * 31 + [1]])
    flags = [[int(column <= row) for column in range(12)] for row in range(-1, 12)]
    assert same_rows([row[::-1] for row in flags], flags)


def test_text_is_compared_as_squad_does():
    assert same_text("The  Old Mill.", "old mill")
    assert not same_text("old mill", "mill old")
    assert not same_text("the", "a")
    assert token_f1("the old red mill", "red mill") == pytest.approx(0.8)
    assert token_f1("北京市", "北京") == pytest.approx(0.8)
    assert token_f1("", "") == 0


def test_a_span_may_have_a_word_more():
    assert same_span([["in 1856"]], [[1856]])
    assert not same_span([["it was built in 1856"]], [["1856"]])
    assert not same_span([["1856"], ["1856"]], [])
