"""A database's comments become meanings, with their codes and units."""

import pytest

from evolve.knowledge.applying import obeying
from evolve.knowledge.comments import codes_in, comment_notes, unit_in
from evolve.sources.protocol import Column
from tests.knowledge.engines import database  # noqa: F401

STAGE, MASS, PIN = "Stage: 1 = packed, 2 = on its way", "Gross weight, in kg", "Starts with zq7"
COMMENTED = f"""
    CREATE TABLE crate (stg INTEGER, mass INTEGER, pin TEXT); COMMENT ON TABLE crate IS 'Boxes';
    COMMENT ON COLUMN crate.stg IS '{STAGE}'; COMMENT ON COLUMN crate.mass IS '{MASS}';
    COMMENT ON COLUMN crate.pin IS '{PIN}';
"""
CRATE = {
    "sqlite": f"""CREATE TABLE crate ( -- Boxes
        stg INTEGER CHECK (stg IN (1, 2)), -- {STAGE}
        /* {MASS} */
        mass INTEGER DEFAULT '--',
        pin TEXT -- {PIN}
    );""",
    "duckdb": COMMENTED,
    "postgres": COMMENTED,
    "mysql": f"""CREATE TABLE crate (stg INTEGER COMMENT '{STAGE}', mass INTEGER COMMENT '{MASS}',
        pin TEXT COMMENT '{PIN}') COMMENT 'Boxes';""",
}


def test_comments_reach_the_survey_except_a_hidden_columns(database):  # noqa: F811
    stored = database(CRATE[database.dialect] + "INSERT INTO crate VALUES (1, 5, 'a'), (2, 7, 'b')")
    stored.hide(["crate.pin"])
    notes = list(comment_notes("shop", stored))
    crate = obeying(stored, notes).survey().table("crate")
    stage, mass = crate.columns
    assert (crate.description, mass.description, mass.unit) == ("Boxes", MASS, "kg")
    assert (stage.label, stage.codes, stage.role) == ("stage", {"1": "packed", "2": "on its way"}, "category")
    assert "zq7" not in str(notes)


@pytest.mark.parametrize(
    "comment",
    [
        "1 = new, 2 = in use, 3 = lost",
        "State (1: new; 2: in use; 3: lost). Set by the app.",
        "1=new 2=in use 3=lost",
        "1 - new\n2 - in use\n3 - lost",
        "It is 1 for new, 2 for in use and 3 for lost.",
        "State: new (1), in use (2) or lost (3)",
        "new=1, in use=2, lost=3",
        "(1) new (2) in use (3) lost",
        "1 new, 2 in use, 3 lost",
        "1 -> 'new' | 2 -> 'in use' | 3 -> 'lost'",
    ],
)
def test_codes(comment):
    assert codes_in(comment, ["1", "3"])[0] == {"1": "new", "2": "in use", "3": "lost"}


def test_codes_that_are_letters_or_are_explained_in_chinese():
    assert codes_in("'A' = active, CX = called off", ["A", "CX"])[0] == {"A": "active", "CX": "called off"}
    assert codes_in("状态（0正常 1停用）", ["0", "1"])[0] == {"0": "正常", "1": "停用"}
    assert codes_in("状态：0-正常，1-停用", ["0", "1"])[0] == {"0": "正常", "1": "停用"}


@pytest.mark.parametrize(
    "comment",
    ["1 = worst, 5 = best", "From 1-5 stars", "Added in 2 steps", "0 = none", "1 to 5 stars, 3 by default"],
)
def test_a_scale_has_no_codes(comment):
    assert codes_in(comment, list("12345"))[0] == {}


@pytest.mark.parametrize(
    ("comment", "high", "unit"),
    [
        ("In pence", 9, "pence"),
        ("Length (mm)", 9, "mm"),
        ("Turnover in thousands of euros, before tax", 9, "thousands of euros"),
        ("Percentage of seats sold", 90, "%"),
        ("Percentage of seats sold", 0.9, ""),
        ("Unit: %", 0.9, "%"),
        ("金额，单位：分", 9, "分"),
        ("Seats in stock", 9, ""),
        ("Changed in months gone by", 9, ""),
    ],
)
def test_units(comment, high, unit):
    column = Column(name="n", type="real", role="measure", domain="", distinct=2, nulls=0, high=high)
    assert unit_in(comment, column) == unit
