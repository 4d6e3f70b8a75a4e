import ast
import keyword
import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evolve.tools.binding import bind_values
from evolve.tools.lifting import lift
from evolve.tools.programs import Program, ProgramError, identifier, read_program, restated, tool_source
from evolve.tools.queries import ParsedQuery
from evolve.tools.showing import essence

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)
awkward = st.text("ab '\"%?:;-\\{}", max_size=6)


def soup(words, separator):
    return st.lists(st.sampled_from(words), max_size=9).map(separator.join)


def function_of(code):
    """Only for code that the test wrote."""
    scope = {"Data": object}
    exec(code, scope)
    return scope[ast.parse(code).body[-1].name]


@pytest.fixture(scope="module")
def env(open_env, nursery_path):
    return open_env(nursery_path)


PYTHON = [
    "def f(data, a=1):\n", "def f(data, a, *, b={1}):\n", "def g(data, *a, **k):\n", "    return a\n",
    "    f(data)\n", "f(data, 2)\n", "x = f(data, a=y)\n", "if x:\n", "    g(data, *[1])\n",
    "\r", "\f", "(", "\0",
]  # fmt: skip


@seeded
@given(soup(PYTHON, ""))
@example("def f(data, a):\n    return a\nx = f(data, 2)\ndef h():\n    f(1)\nprint(x)")
def test_any_code_is_read_or_refused_and_what_is_read_still_parses(code):
    with suppress(ProgramError):
        program = read_program(code)
        assert program.function in [getattr(node, "name", "") for node in ast.parse(program.code).body]


def test_a_function_that_serves_another_is_not_the_program():
    code = "def main(data, n):\n    return part(data, n)\nmain(data, 3)\ndef part(data, n):\n    return n + 1"
    program = read_program(code)

    scope = {}
    exec(program.code, scope)
    assert scope[program.function](None, **program.arguments) == 4
    assert program.function == "main"


@seeded
@given(texts, st.sets(st.sampled_from(["value", "value_2", "a"])))
@example("µg", set())
@example("class", set())
def test_any_text_gives_a_free_name_that_python_spells_the_same(wanted, taken):
    name = identifier(wanted, taken)
    assert ast.parse(name).body[0].value.id == name
    assert name not in {*taken, "data"} and not keyword.iskeyword(name)


@seeded
@given(texts | awkward, texts | awkward)
def test_any_description_stays_a_docstring(first, second):
    code = tool_source("f", [], first, "return 1")
    renamed = function_of(restated(code, "f", "g", second))
    assert (function_of(code).__doc__, renamed.__doc__, renamed(None)) == (first, second, 1)


@seeded
@given(st.text("ab %?:", max_size=3), awkward, st.text("ab %?:", max_size=3), st.integers(-9, 9))
def test_a_pasted_value_is_bound_and_gives_the_text_that_was_meant(before, value, after, n):
    module = ast.parse(
        f"def f(data, v, n):\n    return data.sql(f\"SELECT '{before}{{v}}{after}', {{n}}, '{{n}}'\")"
    )
    bind_values(module.body[0], ["n"], "sqlite")

    with closing(sqlite3.connect(":memory:")) as database:

        class Data:
            def sql(self, query, **values):
                return database.execute(query, values).fetchall()

        assert function_of(ast.unparse(module))(Data(), value, n) == [(before + value + after, n, str(n))]


SQL = [
    "name", "plant.height", "kind", "=", ">", "LIKE", "IN", "NOT", "AND", "BETWEEN", "(", ")", ",", "*",
    "-", "2", "1e3", ".5", "'herb'", "'%'", "'", ":a", "?", "LOWER(", "COUNT(*)", "FROM plant", "WHERE",
    "ORDER BY", "LIMIT", "GROUP BY", "UNION SELECT", "(SELECT", ";", "NULL",
]  # fmt: skip


@settings(seeded, max_examples=400)
@given(st.sampled_from(["", "SELECT ", "SELECT name FROM plant WHERE name "]), soup(SQL, " "))
def test_any_query_can_be_described_shown_and_lifted(env, start, rest):
    query = ParsedQuery(start + rest, env.catalog.survey)
    assert query.reads() <= {"plant", "plant.name", "plant.height", "plant.kind"}
    assert ("count" in query.operations()) <= ("COUNT" in rest)
    assert len(query.fields()) <= rest.count(",") + 1

    code = f"def f(data, a):\n    return data.sql({start + rest!r}, a=a)"
    assert essence(env.catalog, code, "f", {"a": "herb"}) != "NULL"
    lifted, parameters = lift(env.runner, Program(code, "f", {"a": "herb"}), None)
    assert [parameter.name for parameter in parameters] == list(lifted.arguments)
    compile(lifted.code, "tool", "exec")
