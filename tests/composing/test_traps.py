"""Questions that a plain query gets wrong, with and without the built-in tools."""

import pytest

from evolve.answering.asker import Asker
from evolve.answers import same_rows
from evolve.explorer.builtin import BuiltinProbes
from evolve.tools.maker import ToolMaker
from tests.sources.databases import make_database

SCRIPT = """
CREATE TABLE harbour (harbour_id INTEGER PRIMARY KEY, name TEXT, coast TEXT, berths INTEGER);
INSERT INTO harbour VALUES (1, 'Skarvik', 'Atlantic', 10), (2, 'Tolmin', 'Baltic', 20),
    (3, 'Varde', 'Baltic', 40), (4, 'Ystrand', 'Atlantic', 80);
CREATE TABLE skipper (skipper_id INTEGER PRIMARY KEY, name TEXT, guild TEXT, insured TEXT, wage_cents INTEGER,
    mentor_id INTEGER REFERENCES skipper (skipper_id));
INSERT INTO skipper VALUES (1, 'Asa Brandt', 'Anchor', 'yes', 90000, NULL);
INSERT INTO skipper VALUES (2, 'Cato Dahl', 'Anchor', 'no', 40000, 1),
    (3, 'Edda Falk', NULL, 'yes', 60000, 1);
INSERT INTO skipper VALUES (4, 'Gus Holm', 'Compass', 'yes', 20000, 2), (5, 'Ida Juhl', NULL, 'no', 30000, 1),
    (6, 'Kai Lund', 'Compass', 'yes', 10000, 3);
CREATE TABLE voyage (voyage_id INTEGER PRIMARY KEY, source_harbour INTEGER REFERENCES harbour (harbour_id),
    dest_harbour INTEGER REFERENCES harbour (harbour_id), skipper_id INTEGER REFERENCES skipper (skipper_id),
    toll INTEGER, occupancy DOUBLE PRECISION, duration_hours DOUBLE PRECISION);
INSERT INTO voyage VALUES (1, 1, 2, 1, 100, 0.15, 0.5), (2, 1, 2, 1, 200, 0.25, 1.25),
    (3, 1, 3, 2, 400, 0.5, 2), (4, 3, 2, 3, 800, 0.75, 3.5),
    (5, 2, 1, 1, 1600, 0.05, 12), (6, 1, 2, 4, 3200, 0.9, 1.75);
CREATE TABLE crate (crate_id INTEGER PRIMARY KEY, voyage_id INTEGER REFERENCES voyage (voyage_id), cargo TEXT,
    tonnage INTEGER);
INSERT INTO crate VALUES (1, 1, 'timber', 1), (2, 1, 'timber', 2), (3, 1, 'salt', 4), (4, 2, 'timber', 8),
    (5, 3, 'salt', 16), (6, 3, 'salt', 32), (7, 4, 'salt', 64);
"""
ANSWERS = {
    "How many skippers are not in the Anchor guild?": [[4]],
    "Which skippers are uninsured?": [["Cato Dahl"], ["Ida Juhl"]],
    "How many insured skippers are there?": [[4]],
    "How many skippers have a wage above $350?": [[3]],
    "Which are the top 2 skippers with the highest wage?": [["Asa Brandt"], ["Edda Falk"]],
    "Who has the lowest wage?": [["Kai Lund"]],
    "How many skippers have the mentor Asa Brandt?": [[3]],
    "How many skippers are neither Anchor nor Compass?": [[2]],
    "Which skippers have no mentor?": [["Asa Brandt"]],
    "Which skippers have fewer than 1 voyage?": [["Ida Juhl"], ["Kai Lund"]],
    "How many voyages have an occupancy above 20%?": [[4]],
    "How many voyages have an occupancy between 10 and 60 percent?": [[3]],
    "How many voyages have a duration over 90 minutes?": [[4]],
    "How many voyages were longer than 1:30?": [[4]],
    "How many voyages sailed to Tolmin?": [[4]],
    "How many voyages left Tolmin?": [[1]],
    "How many voyages arrived at Skarvik?": [[1]],
    "What is the total toll of voyages to Tolmin from Skarvik?": [[3500]],
    "How many voyages went to Varde or Skarvik?": [[2]],
    "How many voyages did not go to Tolmin?": [[2]],
    "How many voyages are there from the Baltic coast?": [[2]],
    "Which harbour received the most voyages?": [["Tolmin"]],
    "What is the total toll for each cargo?": [["timber", 300], ["salt", 1300]],
    "What is the average toll for each cargo?": [["timber", 150], ["salt", 1300 / 3]],
    "What are the total toll and the total tonnage of the voyages of Asa Brandt?": [[1900, 15]],
}


@pytest.fixture(scope="module", params=["sqlite with tools", "duckdb"])
def asker(request, open_env, tmp_path_factory):
    path = make_database(tmp_path_factory.mktemp("sea"), request.param.split()[0], SCRIPT)
    env = open_env(path, explorer={"probes": 120})
    if "tools" in request.param:
        list(BuiltinProbes(env, ToolMaker(env.runner)).make_tools())
    return Asker(env)


@pytest.mark.parametrize("question", ANSWERS)
def test_the_right_reading_wins(asker, question):
    answer, _ = asker.fast(question)
    assert same_rows(answer.rows, ANSWERS[question]) and not answer.doubts, answer


@pytest.mark.parametrize(
    "question",
    [
        "How many voyages does Tolmin have?",
        "Which harbour has the most voyages?",
        "How many voyages have a duration over 5 dollars?",
        "Which are the top 10% of skippers by wage?",
        "How many unlicensed skippers are there?",
    ],
)
def test_a_reading_in_doubt_is_not_answered(asker, question):
    answer, _ = asker.fast(question)
    assert answer.status != "answered", answer


@pytest.fixture(scope="module")
def flat_asker(open_env, tmp_path_factory):
    path = tmp_path_factory.mktemp("rides") / "rides.csv"
    rides = ["Oak,Elm,2030,1", "Oak,Elm,2030,2", "Oak,Ash,2031,4", "Elm,Oak,2030,8", "Ash,Elm,2030,16"]
    path.write_text("\n".join(["pickup,dropoff,season,fare", *(rides * 3)]))
    env = open_env(path, explorer={"probes": 40})
    list(BuiltinProbes(env, ToolMaker(env.runner)).make_tools())
    return Asker(env)


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many rides went to Elm?", [[9]]),
        ("How many rides came from Elm?", [[3]]),
        ("How many rides were there in 2030?", [[12]]),
        ("What is the total fare from Oak to Elm?", [[9]]),
    ],
)
def test_columns_have_roles_with_no_keys(flat_asker, question, rows):
    answer, _ = flat_asker.fast(question)
    assert answer.rows == rows and not answer.doubts, answer
