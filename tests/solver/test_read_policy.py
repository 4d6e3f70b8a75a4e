import re

import pytest

from evolve.language.spans import kind_asked, spans
from evolve.prompts import Prompts
from evolve.solver.policies.read import answering, extracting

SENTENCES = [
    "The north pier was opened in 1871 by Ada Finch, and holds 240 boats.",
    "A storm in 1902 cost £17,500 and sank two of them.",
]


def allowed(guide, reply):
    return re.fullmatch(guide[1], reply) is not None


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("year", ["1871", "1902"]), ("amount", ["240", "£17,500"]), ("name", ["The", "Ada Finch"])],
)
def test_spans_of_each_kind(kind, expected):
    assert [span for sentence in SENTENCES for span in spans(sentence, kind)] == expected


@pytest.mark.parametrize(
    ("language", "question", "kind"),
    [
        ("en", "In what year did it open?", "year"),
        ("en", "How many boats does it hold?", "amount"),
        ("en", "Who opened it?", "name"),
        ("en", "What sank the boats?", None),
        ("zh", "北码头是哪一年启用的？", "year"),
        ("zh", "能停多少艘船？", "amount"),
    ],
)
def test_the_kind_that_a_question_asks_for(language, question, kind):
    assert kind_asked(Prompts(language), question) == kind


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("When did the pier open?", ["1871", "1902"]),
        ("How many boats sank in 1902?", ["240", "£17,500", "two"]),
        ("Who opened the pier?", ["Ada Finch"]),
    ],
)
def test_an_answer_is_held_to_spans_of_the_kind_asked_for(nursery, question, expected):
    guide = answering(nursery.catalog, question, SENTENCES)
    replies = ["1871", "1902", "240", "£17,500", "two", "Ada Finch", "The", "1903"]
    assert [reply for reply in replies if allowed(guide, f" {reply}")] == expected


@pytest.mark.parametrize(
    ("question", "reply", "fits"),
    [
        ("What are the walls built of?", "grey, unworked stone", True),
        ("What are the walls built of?", "stone", True),
        ("What are the walls built of?", "brick", False),
        ("What are the walls built of?", "walls are built of grey", False),
        ("What are the walls built of?", "stone from", False),
        ("What are the walls built of?", "m high) and keep out", False),
        ("How many seals does it keep out?", "30–40", True),
        ("How much do the walls rise?", "12 m", True),
        ("How much do the walls rise?", "stone", False),
    ],
)
def test_an_answer_is_a_short_phrase_that_the_question_lacks(nursery, question, reply, fits):
    sentence = "The walls are built of grey, unworked stone from Dunlow (12 m high) and keep out 30–40 seals."
    guide = answering(nursery.catalog, question, [sentence])
    assert allowed(guide, f" {reply}") == fits


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [(r"storm in (\d{4})", True), (r"(\d{4}) cost", True), (r"in (\d{4})", False), ("(1902)", False)],
)
def test_a_pattern_must_find_the_span_and_not_an_earlier_one(nursery, pattern, fits):
    guide = extracting(nursery.catalog, "When was the storm?", SENTENCES, "1902")
    assert allowed(guide, f'{pattern}")\n```') == fits
