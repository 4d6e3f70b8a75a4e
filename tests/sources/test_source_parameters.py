import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.sources.parameters import bind, qualify
from evolve.sources.protocol import QueryError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
dialects = st.sampled_from(["sqlite", "duckdb", "postgres"])
noise = st.lists(st.sampled_from([*"';\"?:$%\\ \n*/-(a1茶", ":a", "--", "/*", "$$"]), max_size=8).map("".join)
cells = st.none() | st.integers(-99, 99) | noise


def literal(text):
    return "'" + text.replace("'", "''") + "'"


@st.composite
def selections(draw):
    """A SELECT of literals and parameters among comments and aliases, with the row that it should give."""
    named = draw(st.dictionaries(st.sampled_from(["a", "ab", "_b2", "名"]), cells, min_size=1))
    items, row, positional = [], [], []
    for kind in draw(st.lists(st.sampled_from(["literal", "named", "positional"]), min_size=1, max_size=6)):
        if kind == "literal":
            value = draw(noise)
            item = literal(value)
        elif kind == "named":
            name = draw(st.sampled_from(sorted(named)))
            item, value = f":{name}", named[name]
        else:
            item, value = "?", draw(cells)
            positional.append(value)
        text = draw(noise)
        alias = ' AS "x' + text.replace('"', '""') + '"'
        comments = [f" /* {text.replace('*', '')} */", " -- " + text.replace("\n", "") + "\n"]
        items.append(item + draw(st.sampled_from(["", alias, *comments])))
        row.append(value)
    return (
        "SELECT " + ", ".join(items) + draw(st.sampled_from(["", ";", " ; -- end"])),
        positional,
        named,
        row,
    )


@seeded
@given(selections(), dialects)
def test_each_value_arrives_in_its_place(selection, dialect):
    query, positional, named, row = selection
    bound, values = bind([query, positional], named, dialect)
    # SQLite reads `$1` as a parameter named 1, so it can judge every dialect's marks.
    given = values if dialect == "sqlite" else {str(number): value for number, value in enumerate(values, 1)}
    with closing(sqlite3.connect(":memory:")) as connection:
        assert list(connection.execute(bound, given).fetchone()) == row


@seeded
@given(selections(), dialects)
def test_a_second_statement_is_refused(selection, dialect):
    query, positional, named, _ = selection
    with pytest.raises(QueryError, match="exactly one"):
        bind([query + "\n; SELECT 2", positional], named, dialect)


@seeded
@given(st.lists(noise).map("".join), dialects)
def test_any_text_is_bound_or_refused_and_never_respelt(query, dialect):
    assert qualify(query, {"sales.bill": ["sales", "bill"]}, dialect) == query
    with suppress(QueryError):
        assert bind([query], {"a": 1}, dialect)[1] in ([], [1])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT x::int, y[1:2]",
        "SELECT $$ :a ; $$, $q$ ? $q$",
        r"SELECT E'\' :a'",
        "SELECT y[low:high], {'k':v}",
        "SELECT doc ? 'key', doc ?| array['a']",
    ],
)
def test_other_uses_of_the_marks_are_left_alone(query):
    assert bind([query], {}, "postgres") == (query, [])


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        (["SELECT :a"], {"b": 1}, "no value for :a"),
        (["SELECT ?, ?", [1]], {}, "more . marks than values"),
        (["SELECT 1", [1]], {}, "0 . marks for 1 values"),
        (["SELECT :a"], {"a": {"b": 1}}, "not dict"),
        ([], {}, "must be a string"),
        ([" -- nothing"], {}, "exactly one"),
        (["SELECT " + "1" * 100_000], {}, "at most"),
    ],
)
def test_a_wrong_call_is_told_what_to_do(args, kwargs, message):
    with pytest.raises(QueryError, match=message):
        bind(args, kwargs, "sqlite")
