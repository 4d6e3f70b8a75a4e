"""The matcher, the composer and the round trip link a word to a name in the same way."""

import pytest

from evolve.linking.linker import RELATED, Linker
from evolve.matching.matcher import Matcher
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import read_program
from tests.sources.databases import make_database

SCRIPT = """
    CREATE TABLE shelf (shelfid INTEGER PRIMARY KEY, label TEXT, dept TEXT, box_qty INTEGER, width REAL);
    CREATE TABLE candidate (id INTEGER PRIMARY KEY, fname TEXT, paid INTEGER);
    INSERT INTO shelf VALUES (1, 'Ash', 'toys', 4, 1.5), (2, 'Elm', 'toys', 9, 2.5),
        (3, 'Oak', 'food', 7, 0.5);
    INSERT INTO candidate VALUES (1, 'Ada', 30), (2, 'Bo', 45);"""


@pytest.fixture(scope="module")
def env(open_env, tmp_path_factory):
    return open_env(make_database(tmp_path_factory.mktemp("shelves"), "sqlite", SCRIPT))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("shelfid", "shelf id"),
        ("box_qty", "box quantity"),
        ("fname", "first name"),
        ("paid", "paid"),
        ("candidate", "candidate"),
    ],
)
def test_a_name_is_written_out(env, name, words):
    assert [word.text for word in env.catalog.names.words(name)] == words.split()


@pytest.mark.parametrize(
    ("said", "name", "is_linked"),
    [
        ("department", "dept", True),
        ("quantitty", "quantity", True),
        ("wide", "width", True),
        ("heavy", "width", False),
        ("label", "shelf", False),
    ],
)
def test_a_word_is_linked_by_its_spelling_or_its_meaning(env, said, name, is_linked):
    names = env.catalog.names
    linker = Linker(names, env.catalog.values, env.catalog.embed)
    assert (linker.likeness(names.word(said), names.word(name)).amount >= RELATED) is is_linked


def test_a_tool_worded_in_short_names_matches_a_question_that_says_them_in_full(env):
    program = read_program("def answer(data):\n    return data.sql('SELECT dept, box_qty FROM shelf')")
    tool, _ = ToolMaker(env.runner).draft(program, "model")
    tool.phrasings = ["What are the dept and box qty of the shelf?"]

    question = "What are the department and box quantity of the shelf?"
    (match,) = Matcher(env.catalog, env.tools).against(question, tool)

    assert match.ignored == [] and match.probability > 0.8
