import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.language.words import locate
from evolve.linking.values import longest


@pytest.fixture(scope="module")
def values(open_env, nursery_path):
    return open_env(nursery_path).catalog.values


@pytest.mark.parametrize(
    ("said", "domain", "value"),
    [
        ("Oster Vale", "region.name", "Oster Vale"),
        ("OSTER vale", "region.name", "Oster Vale"),
        ("st bride’s", "branch.name", "St Bride's"),
        ("ines o'hara", "gardener.name", "Ines O'Hara"),
        ("Ashgate's", "branch.name", "Ashgate"),
        ("shrubs", "plant.kind", "shrub"),
        ("silver birches", "plant.name", "Silver Birch"),
        ("Harowfield", "branch.name", "Harrowfield"),
        ("Mirella Voss", "gardener.name", "Mirela Voss"),
        ("1,250", "number", 1250),
        ("2.5 million", "number", 2_500_000),
        ("-3.5", "number", -3.5),
        ("twelve", "number", 12),
        ("2019", "year", 2019),
        ("2024-03-05", "date", "2024-03-05"),
        ("5th of March 2024", "date", "2024-03-05"),
        ("Mar 5, 2024", "date", "2024-03-05"),
        ("March 2024", "month", "2024-03"),
        ('"wood"', "text", "wood"),
    ],
)
def test_words_are_linked_to_the_value_that_they_mean(values, said, domain, value):
    question = f"What is known about {said} so far?"
    (mention,) = longest(values.mentions(question))
    assert (question[mention.start : mention.end], mention.values[domain]) == (said, value)


def test_a_typo_is_doubted_more_than_a_plural_and_a_plural_more_than_the_value(values):
    exact, plural, typo = (values.mentions(said)[0].doubt for said in ("lavender", "lavenders", "lavendar"))
    assert exact < plural < typo


@pytest.mark.parametrize("said", ["Paris", "the message", "shrubbery", "Vale"])
def test_other_words_are_not_linked(values, said):
    assert values.mentions(f"What is known about {said}?") == []


@pytest.mark.parametrize("said", ["03/04/2025", "30 February 2024"])
def test_an_ambiguous_or_impossible_day_is_no_date(values, said):
    assert not any("date" in mention.values for mention in values.mentions(f"What was sold on {said}?"))


@pytest.mark.parametrize(
    ("value", "text", "place"),
    [(5, "top 5.", (4, 5)), (5, "in 2015", None), (5, "2.5 or 5.1", None), ("Sage", "a message", None)],
)
def test_a_value_is_located_only_as_whole_words(value, text, place):
    assert locate(value, text) == place


PIECES = [
    "Rowan",
    "herbs",
    "2024",
    "May",
    "1,",
    "000",
    "-",
    "/",
    "13",
    ".",
    "'",
    '"',
    "k",
    "年",
    "²",
    "9" * 400,
    " ",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=8).map("".join))
def test_any_text_gives_mentions_that_lie_inside_it(values, question):
    assert all(0 <= each.start < each.end <= len(question) for each in values.mentions(question))


@pytest.mark.parametrize(
    ("question", "is_a_date"),
    [
        ("How many sales were there today?", True),
        ("Which plants were sold today?", True),
        ("How many branches are there today?", False),
        ("How many gardeners does Ashgate have today?", False),
    ],
)
def test_today_is_no_date_where_it_may_mean_at_present(values, question, is_a_date):
    assert any(mention.reckoned for mention in values.mentions(question)) is is_a_date
