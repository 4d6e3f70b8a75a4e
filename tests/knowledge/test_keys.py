"""Keys and joins that notes add, in each engine."""

import pytest

from evolve.errors import InputError
from evolve.knowledge.applying import obeying
from evolve.knowledge.checking import check_among
from evolve.store.forms import Filter, Key, Reference
from tests.knowledge.engines import database, note  # noqa: F401
from tests.sources.databases import sql

FARM = """
    CREATE TABLE barns (slot INTEGER, name TEXT, mock INTEGER);
    INSERT INTO barns VALUES (10, 'North', 0), (20, 'South', 1), (35, 'East', 0);
    CREATE TABLE goats (name TEXT, sleeps INTEGER, weight INTEGER);
    INSERT INTO goats VALUES ('Ada', 10, 41), ('Bo', 10, 52), ('Cy', 20, 47), ('Di', 35, 39);
"""


def join(table="goats", column="sleeps", target="barns", theirs="slot"):
    return note(Reference(table=table, columns=[column], target=target, target_columns=[theirs]), "view")


def test_a_join_is_surveyed_and_filters_cascade_along_it(database):  # noqa: F811
    source = database(FARM)
    assert source.survey().joins == []
    notes = [note(Filter(table="barns", sql="mock = 0", cascades=True)), join()]
    notes.append(note(Key(table="barns", columns=["SLOT"]), "view"))
    assert check_among(source, notes[1:], notes[1]).startswith("4 of the 4 rows")
    seen = obeying(source, notes)
    assert [(each.column, each.target_column) for each in seen.survey().joins] == [("sleeps", "slot")]
    assert seen.survey().table("goats").column("sleeps").role == "key"
    assert seen.survey().table("barns").primary_key == ["slot"]
    assert sql(seen, "SELECT COUNT(*) FROM goats") == [[3]]
    assert obeying(source, notes[:1]).survey().joins == []

    refused = {
        "several rows of goats": join("barns", "slot", "goats", "sleeps"),
        "no row of goats finds": join(column="weight"),
        "no such column": join(theirs="stall"),
        "have the same sleeps": note(Key(table="goats", columns=["sleeps"])),
    }
    for why, wrong in refused.items():
        with pytest.raises(InputError, match=why):
            check_among(source, [wrong], wrong)
