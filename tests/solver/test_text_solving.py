from pathlib import Path

import pytest

from tests.solver.scripted import Scripted, call, finish, give_up, learnt, solve, tree, write

HANDBOOK = Path(__file__).parents[2] / "examples" / "handbook"
OPENED, WITNESS = "When did Railway Bridge open?", [["2017"]]
SEARCH = call("search_handbook", query="Railway Bridge opened")
EXTRACT = """import re

def opening_year(data, station="Railway Bridge"):
    for text, _, _ in data.search(f"{station} opened"):
        if found := re.search(station + r"(?: opened)? in (\\d{4})", " ".join(text.split())):
            return int(found[1])"""


@pytest.fixture
def handbook(open_env):
    return learnt(open_env(HANDBOOK))


def test_a_copied_span_is_the_answer_and_a_tool_that_finds_it_is_kept(handbook):
    question, _ = solve(handbook, OPENED, WITNESS, Scripted([SEARCH, finish("**in 2017**."), write(EXTRACT)]))

    assert tree(handbook) == [(None, None), (0, "success"), (0, "success")]
    tool = handbook.tools.get(question.tool)
    assert tool.phrasings == ["When did {station} open?"]
    assert handbook.runner.call(tool, {"station": "Lighthouse Point"}).rows == [[2018]]


def test_a_tool_that_returns_the_span_needs_no_further_step(handbook):
    question, _ = solve(handbook, OPENED, WITNESS, Scripted([write(EXTRACT), finish("2017")]))
    assert (tree(handbook), question.tool) == ([(None, None), (0, "success")], "opening_year")


def test_a_guided_model_searches_copies_and_extracts(handbook):
    called = 'data.call("extract_handbook", query="Railway Bridge opened", pattern=r"opened in (\\d+)")'
    model = Scripted(
        [SEARCH, finish("2017"), write(f"def answer(data):\n    return {called}")], steerable=True
    )

    question, _ = solve(handbook, OPENED, WITNESS, model)

    tool = handbook.tools.get(question.tool)
    assert handbook.runner.call(tool, {"subject": "Clock Tower"}).rows == [["2023"]]


@pytest.mark.parametrize("answer", ["1917", "201", "Lighthouse Point"], ids=["invented", "cut", "outvoted"])
def test_words_that_were_not_read_or_not_asked_for_fail(handbook, answer):
    witness = WITNESS if answer == "Lighthouse Point" else [[answer]]
    question, _ = solve(handbook, OPENED, witness, Scripted([SEARCH, finish(answer), give_up()]))
    assert not question.solved and tree(handbook)[1] == (0, "failure")


def test_a_span_may_cross_a_line_break(handbook):
    read = write('def answer(data):\n    return data.search("first two stations")')
    model = Scripted([read, finish("Ferry Terminal and Market Square"), give_up()])
    question, _ = solve(
        handbook, "Which were the first stations?", [["Ferry Terminal and Market Square"]], model
    )
    assert question.solved


def test_a_tool_that_spells_out_the_span_is_not_kept(handbook):
    spelt = write('def answer(data):\n    data.search("Railway Bridge")\n    return "2017"')
    question, _ = solve(handbook, OPENED, WITNESS, Scripted([SEARCH, finish("2017"), spelt]))
    assert (question.solved, question.tool, tree(handbook)[-1]) == (True, "", (0, "failure"))
