import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.language.words import Lexicon
from evolve.linking.cues import check_cues, operations
from evolve.prompts import Prompts

LEXICON = Lexicon(Prompts())
CUES = [phrase.strip() for phrases in Prompts()["words.cues"].values() for phrase in phrases.split(",")]


def left(check):
    return [cue.text for cue in check.unmet], [operation.key for operation in check.unsaid]


@pytest.mark.parametrize(
    ("question", "wording", "expected"),
    [
        ("the tallest tree", "the tree with the highest height", ([], [])),
        ("the tallest tree", "the tree with the lowest height", (["tallest"], ["min"])),
        ("tallest tree of any kind in the largest park", "the highest tree", (["largest"], [])),
        ("the oldest tree", "the tree with the highest age", ([], [])),
        ("the oldest tree", "the tree with the earliest planting", ([], [])),
        ("the oldest tree", "the tree with the latest planting", (["oldest"], ["max"])),
        ("trees above 5", "trees with height at least 5", (["above"], ["from"])),
    ],
)
def test_a_wording_says_each_operation_itself(question, wording, expected):
    assert left(check_cues(LEXICON, LEXICON.terms(question), LEXICON.terms(wording))) == expected


@pytest.mark.parametrize(
    ("question", "done", "expected"),
    [
        ("the park with the most trees", "max count each", ([], [])),
        ("the park with the most trees", "min count each", (["most"], ["min"])),
        ("the park with the most trees", "count each", (["most"], [])),
        ("the oldest tree", "min", ([], [])),
        ("trees between 3 and 5", "from until", ([], [])),
        ("trees with no label", "null", ([], [])),
        ("the height of the trees", "avg", ([], ["avg"])),
    ],
)
def test_code_may_do_what_a_cue_says_in_another_way(question, done, expected):
    check = check_cues(LEXICON, LEXICON.terms(question), operations(done.split()), is_code=True)
    assert left(check) == expected


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(CUES), max_size=5))
def test_a_question_agrees_with_itself_and_with_code_that_does_what_it_says(cues):
    terms = LEXICON.terms(" tree ".join(cues))
    done = operations({term.key for term in terms if term.kind == "cue"})

    assert left(check_cues(LEXICON, terms, terms)) == ([], [])
    assert left(check_cues(LEXICON, terms, done, is_code=True)) == ([], [])
