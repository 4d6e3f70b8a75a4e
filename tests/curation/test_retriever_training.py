import shutil
from pathlib import Path

from tests.campaign.garden import run
from tests.modes import open_to_others

PLACES = [
    f"{kind} {thing}"
    for kind in ("old", "new", "big", "low", "far")
    for thing in ("shed", "pond", "gate", "wall", "lawn", "path")
]


def test_a_trained_retriever_is_adopted_and_the_store_works_without_its_folder(store):
    """Only the order of words tells the two tools apart, and the plain embedder hardly sees that."""

    def function(name, first, second):
        questions = "\n".join(f"Is the {first} nearer than the {second} to the {place}?" for place in PLACES)
        return f'def {name}(data):\n    """Compares.\n{questions}\n"""\n    return 1\n'

    Path("own.py").write_text(function("first", "oak", "elm") + function("second", "elm", "oak"))
    assert run("tools", "add", "own.py").status == 0
    question = "Is the elm nearer than the oak to the barn?"
    plain = run("tools", "search", question, "--json").json

    done = run("train", "retriever", "--json")
    result = done.json
    assert "step 1 of " in done.err
    assert result["adopted"] and result["after"] > result["before"]
    trained = run("tools", "search", question, "--json").json
    assert trained[0]["name"] == "second" and trained != plain

    assert open_to_others(Path(result["out"]).parent) == []
    shutil.rmtree(result["out"])
    assert run("tools", "search", question, "--json").json == plain


def test_a_retriever_is_never_written_into_a_source(store, garden):
    run("train", "retriever", "--out", garden.source / "model").refused("never written to")
    run("train", "retriever", "--out", store).refused("Cannot write")
