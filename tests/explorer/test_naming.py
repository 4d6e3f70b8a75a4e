import json
from contextlib import closing

import pytest

import evolve
from evolve.explorer.naming import is_cryptic, name_columns, spells_out
from evolve.knowledge.applying import as_if
from evolve.models.dispatch import Budget
from evolve.store.forms import Meaning
from evolve.store.records import Note
from evolve.workspace.resources import Resources
from tests.knowledge.engines import note
from tests.solver.scripted import Scripted, gateway
from tests.sources.databases import make_database
from toolstore.embedding import SentenceEmbedder

KILN = """
CREATE TABLE firing (id INTEGER PRIMARY KEY, glaze TEXT, pk_tmp INTEGER, qty INTEGER, x7 INTEGER, pwd TEXT);
INSERT INTO firing VALUES
    (1, 'ash', 1210, 14, 3, 'tr0ub4dor'), (2, 'salt', 1280, 9, 5, 'hunter22'),
    (3, 'tin', 1040, 31, 8, 'sesame99');
"""
SPELT = {"pk_tmp": "peak temperature", "qty": "number of pots", "x7": "kiln shelf"}


@pytest.fixture
def kiln(tmp_path):
    with evolve.open(store := tmp_path / "store.db") as workspace:
        config = {"explorer": {"probes": 0}, "hidden_columns": ["firing.pwd"]}
        workspace.explore(make_database(tmp_path, "sqlite", KILN), model="none", config=config)
    with closing(Resources(store)) as resources:
        yield resources.environment(resources.record(None))


def small():
    return Scripted(steerable=True, name="small", note=lambda asked: SPELT[asked.split()[3]])


def capable(**columns):
    return Scripted(name="capable", read=json.dumps({f"firing.{k}": v for k, v in columns.items()}))


def labels(env):
    table = as_if(env, surveyed=True).catalog.survey.table("firing")
    return {column.name: column.label for column in table.columns if column.label}


def test_only_names_that_are_not_plain_words_are_cryptic():
    pieces = SentenceEmbedder().pieces
    names = ["ordQty", "BRWR_NM", "x7", "acctbal", "Unit price", "is_due", "address2", "tax", "glaze", "价格"]
    assert [name for name in names if is_cryptic(name, pieces)] == names[:4]


def test_a_label_must_have_the_name_s_letters():
    assert spells_out("unit price", "u_prc") and spells_out("blood pressure", "BP")
    assert not any(
        spells_out(*pair) for pair in [("cost", "u_prc"), ("birth place code", "BP"), ("xylem", "x")]
    )


def test_a_small_model_may_only_spell_a_name_out_and_never_sees_a_hidden_column(kiln):
    model = small()
    assert name_columns(kiln, gateway(kiln, model)) == ["columns that the model named: 1 of 3"]
    assert labels(kiln) == {"pk_tmp": "peak temperature"}
    assert all(request.pattern for request in model.requests())
    assert not any("pwd" in prompt or "hunter22" in prompt for prompt in model.prompts("note"))


def test_a_capable_model_names_all_in_one_call_and_replaces_a_small_one_s_names(kiln):
    name_columns(kiln, gateway(kiln, small()))
    model = capable(
        pk_tmp=["top heat", "The hottest that it got."], qty=["glaze", "Another's name."], x7="no list",
        glaze=["coat", "It was not asked about."], pwd=["password", "It is hidden."],
    )  # fmt: skip
    name_columns(kiln, gateway(kiln, model))
    (prompt,) = model.prompts("read")
    assert "1280" in prompt and "pwd" not in prompt and "hunter22" not in prompt
    assert labels(kiln) == {"pk_tmp": "top heat"}
    name_columns(kiln, gateway(kiln, small()))
    assert labels(kiln) == {"pk_tmp": "top heat"}


@pytest.mark.parametrize("author", ["comment", "user"])
def test_a_model_s_name_gives_way_to_a_comment_and_to_the_owner(kiln, author):
    name_columns(kiln, gateway(kiln, small()))
    form = Meaning(table="firing", column="pk_tmp", description="Of the packing room")
    kiln.store.save(note(form, "column", kiln.name, author))
    name_columns(kiln, gateway(kiln, model := capable(pk_tmp=["top heat", "The hottest."])))
    assert labels(kiln) == {}
    assert "firing.pk_tmp" not in model.prompts("read")[0]


def test_a_name_that_the_owner_removed_does_not_come_back(kiln):
    name_columns(kiln, gateway(kiln, small()))
    (named,) = [each for each in kiln.store.all(Note) if each.author == "small"]
    kiln.store.save(named.model_copy(update={"dropped": True}))
    name_columns(kiln, gateway(kiln, capable(pk_tmp=["top heat", "The hottest."])))
    assert labels(kiln) == {}


def test_naming_takes_at_most_a_fifth_of_the_budget(kiln):
    calls = gateway(kiln, model := small())
    calls.budget = Budget(1_000)
    name_columns(kiln, calls)
    assert len(model.requests()) == 2 and calls.budget.spent == 200
