"""The small model's closed choices, with a script in its place."""

import re

import pytest

from evolve.explorer.interpret import interpreted, text_of
from evolve.knowledge.applying import as_if
from evolve.notebook import note_of
from tests.knowledge import gym
from tests.solver.scripted import Scripted, gateway
from tests.sources.databases import make_database


@pytest.fixture(scope="module")
def env(open_env, tmp_path_factory):
    return open_env(gym.make_gym(tmp_path_factory.mktemp("gym") / "gym.sqlite"))


def read(env, text, rows="leave out", stored="pence"):
    def choose(asked):
        if meaning := re.search(r"What does st (\w) mean", asked):
            return "Answer: " + {"A": "attended", "L": "late", "X": "no show"}[meaning[1]]
        unit = stored if "stored unit" in asked else "pounds" if "unit to report" in asked else "yes"
        return f"Answer: {rows if 'Rows:' in asked else unit}"

    model = Scripted(steerable=True, note=choose)
    reading = interpreted(env, gateway(env, model), text_of(note_of(env.name, "fact", text, "user")))
    for request in model.requests():
        assert re.fullmatch(
            request.pattern, choose(request.messages[-1].content).removeprefix(request.prefill)
        )
    return reading


def forms(reading, *fields):
    return [
        tuple(getattr(note.form, field) for field in fields) for note in reading.notes.values() if note.form
    ]


@pytest.mark.parametrize(
    ("text", "sql", "cascades"),
    [
        (gym.DEMO, "is_demo IS NULL OR is_demo <> 1", True),
        ("Dummy accounts should never show up.", "is_demo IS NULL OR is_demo <> 1", True),
        ("Rows with is_demo = 1 are made up. Skip them.", "is_demo IS NULL OR is_demo <> 1", True),
        (gym.REMOVED, "removed_on IS NULL", False),
        ("- Leave out removed rows.", "removed_on IS NULL", True),
        ("Exclude bookings whose st is X.", "st IS NULL OR st <> 'X'", True),
    ],
)
def test_rows_are_left_out(env, text, sql, cascades):
    reading = read(env, text)
    assert forms(reading, "sql", "cascades") == [(sql, cascades)] and not reading.faults
    assert all(note.status == "holds" and note.citation.sentence in text for note in reading.notes.values())


def test_only_some_values_are_kept(env):
    assert forms(read(env, "Report only bookings with st A or L.", "keep only"), "sql") == [
        ("st = 'A' OR st = 'L'",)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Members with is_demo = 1 get a free towel.",
        "A paying member is a member who is not a demo and was not removed.",
        "Ignore removed clubs.",
        "Demo members must not be left out.",
    ],
)
def test_a_choice_that_the_sentence_does_not_bear_out_is_not_taken(env, text):
    assert not forms(read(env, text), "sql")


@pytest.mark.parametrize(
    "text",
    [
        "Ignore members whose removed_on is null.",
        "Ignore demo members unless asked.",
        "Demo members do not swim.",
    ],
)
def test_a_choice_in_doubt_is_only_proposed(env, text):
    assert [note.status for note in read(env, text).notes.values()] == ["proposed"]


@pytest.mark.parametrize("text", [gym.PENCE, "Report pounds.", "All amounts are in pence."])
def test_a_unit_is_converted_under_a_name_that_does_not_lie(env, text):
    assert forms(read(env, text), "column", "sql", "replaces") == [("fee", "fee_pence / 100.0", "fee_pence")]


def test_a_unit_in_the_name_outranks_the_models_word(env):
    assert forms(read(env, gym.PENCE, stored="pounds"), "sql") == [("fee_pence / 100.0",)]


def test_codes_and_a_named_set(env):
    assert forms(read(env, gym.CODES), "codes") == [({"A": "attended", "L": "late", "X": "no show"},)]
    assert forms(read(env, gym.KEPT), "name", "sql") == [
        ("kept_bookings", "SELECT * FROM bookings WHERE st IN ('A', 'L')")
    ]
    assert forms(read(env, "A kept booking has st A or L. st A is attended."), "form")[-1] == ("table",)
    (term,) = read(env, "A kept booking has st A or L and a fee over 500.").notes.values()
    assert (term.title, term.form) == ("kept booking", None)


def test_a_rule_that_names_nothing_is_reported(env):
    reading = read(env, "Exclude everything with wholesale_flag set.")
    assert not reading.notes and "no rows or columns of gym" in reading.faults[0][1]


def test_a_column_is_not_converted_twice(open_env, tmp_path):
    script = (
        "CREATE TABLE ride (id INTEGER PRIMARY KEY, fare INTEGER); INSERT INTO ride VALUES (1, 250), (2, 475)"
    )
    env = open_env(make_database(tmp_path, "sqlite", script))
    (first,) = read(env, "The fare is in pence. Show it in pounds.").notes.values()
    assert (first.form.column, first.form.sql, first.form.unit) == ("fare", "fare / 100.0", "pounds")
    env.store.save(first)
    again = read(env, "We keep each fare in pence and report pounds.")
    assert not again.notes and "already converts" in again.faults[0][1]


def test_rules_in_chinese(open_env, tmp_path):
    script = """
        CREATE TABLE 会员 (id INTEGER PRIMARY KEY, is_demo INTEGER, balance_fen INTEGER);
        INSERT INTO 会员 VALUES (1, 0, 250), (2, 0, 475), (3, 1, 90);
    """
    env = open_env(make_database(tmp_path, "sqlite", script))
    env.record.language = "zh"
    env = as_if(env, surveyed=True)

    def choose(asked):
        return "答案： " + ("排除" if "行：" in asked else "分" if "存储的单位" in asked else "元")

    text = "is_demo为1的会员不计入统计。金额以分存储，按元报告。净余额是指余额减去欠款。"
    model = Scripted(steerable=True, note=choose)
    reading = interpreted(env, gateway(env, model), text_of(note_of(env.name, "fact", text, "user")))
    assert forms(reading, "sql") == [("is_demo IS NULL OR is_demo <> 1",), ("balance_fen / 100.0",)]
    assert [note.title for note in reading.notes.values() if note.title] == ["净余额"]
