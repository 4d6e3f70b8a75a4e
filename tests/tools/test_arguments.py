"""A wrong argument is refused, and never gives a plausible 0."""

import re
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.errors import InputError
from evolve.tools.adding import module_tools
from evolve.tools.spellings import read_time
from toolstore.schemas import function_schema

TOOLS = '''
def sales(data, branch: str = "Ashgate", day: str = "2023-01-01", least: int = 1):
    """Count sales."""
    return data.sql(
        "SELECT COUNT(*) FROM sale JOIN branch ON branch.id = sale.branch_id "
        "WHERE branch.name = :branch AND sold_on >= :day AND quantity >= :least",
        branch=branch, day=day, least=least,
    )

def of_plant(data, plant: int = 1):
    """Count a plant's sales."""
    return data.sql("SELECT COUNT(*) FROM sale WHERE plant_id = :plant", plant=plant)

def plants(data, kind: str = "tree", after: str = "Holly"):
    """Count plants."""
    return data.sql(
        "SELECT COUNT(*) FROM plant WHERE (kind = :kind OR :kind = 'all') AND name > :after",
        kind=kind, after=after,
    )
'''


@pytest.fixture(scope="module")
def env(open_env, nursery_path):
    env = open_env(nursery_path)
    env.tools.save(*module_tools(env.runner, TOOLS, "user"))
    return env


@pytest.mark.parametrize(
    ("tool", "name", "value", "passed"),
    [
        ("sales", "branch", " st bride's", "St Bride's"),
        ("sales", "least", "9999", 9999),
        ("sales", "day", "5 March 2024", "2024-03-05"),
        ("sales", "day", "March 5, 2024", "2024-03-05"),
        ("sales", "day", "25/03/2024", "2024-03-25"),
        ("sales", "day", 20240305, "2024-03-05"),
        ("sales", "day", "2024-03-05T10:30", "2024-03-05 10:30:00"),
        ("of_plant", "plant", "12", 12),  # It was never sold, but it is a plant.
        ("plants", "kind", "all", "all"),
        ("plants", "after", "M", "M"),
    ],
)
def test_an_argument_is_passed_as_the_data_spells_it(env, tool, name, value, passed):
    assert env.runner.checker.checked(env.tools.get(tool), {name: value}) == {name: passed}


@pytest.mark.parametrize(
    ("tool", "name", "value", "words"),
    [
        ("sales", "branch", "Ashgte", "one of 'Ashgate', 'Harrowfield'"),
        ("sales", "day", "03/04/2024", "must be a date"),
        ("sales", "day", "2024-02-30", "must be a date"),
        ("sales", "day", "March 2024", "must be a date"),
        ("sales", "day", "soon", "must be a date"),
        ("sales", "least", "nan", "a plain number"),
        ("of_plant", "plant", 99, "Unknown plant 99"),
    ],
)
def test_a_wrong_one_is_refused_also_when_a_tool_passes_it(env, tool, name, value, words):
    with pytest.raises(InputError, match=re.escape(words)):
        env.runner.checker.checked(env.tools.get(tool), {name: value})
    code = f"def f(data):\n    return data.call({tool!r}, {name}={value!r})"
    assert words in env.runner.run(code, "f", {}).error


def test_among_many_values_the_nearest_are_offered(env, monkeypatch):
    monkeypatch.setattr("evolve.tools.parameters._MOST_CHOICES", 2)
    with pytest.raises(InputError, match="The nearest are 'Millbrook'"):
        env.runner.checker.checked(env.tools.get("sales"), {"branch": "Milbrook"})


def test_only_a_parameter_that_is_matched_has_an_enum(env):
    schema = function_schema(env.runner.checker.with_choices(env.tools.get("plants")))
    properties = schema["function"]["parameters"]["properties"]
    assert properties["kind"]["enum"] == ["fern", "herb", "shrub", "tree", "all"]
    assert "enum" not in properties["after"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.dates(date(1900, 1, 1), date(2100, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"]),
)
def test_a_day_is_read_rightly_or_not_at_all(env, day, spelling):
    is_ambiguous = spelling in ("%d.%m.%Y", "%m/%d/%Y") and day.month != day.day <= 12
    period = read_time(env.catalog, "period", day.strftime(spelling))
    assert period == (None if is_ambiguous else f"{day}/{day + timedelta(1)}")
