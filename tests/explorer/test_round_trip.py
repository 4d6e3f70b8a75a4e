import pytest

from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.round_trip import RoundTrip
from evolve.matching.matcher import Matcher
from evolve.sources.text.cloze import Cloze
from evolve.store.records import Finding
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import read_program
from tests.explorer.test_probes import query_of
from tests.solver.scripted import question_of


@pytest.fixture(scope="module")
def fault(probed_nursery):
    """Of a wording of "the tallest shrub", as the grammar or a model would write its probe."""
    env, maker = probed_nursery, ToolMaker(probed_nursery.runner)
    probes = BuiltinProbes(env, maker)
    trip = RoundTrip(env.runner, Matcher(env.catalog, env.tools), maker)
    query = query_of(probes.grammar, "plant list", "kind equals, height highest")
    found = probes.find(query, {"kind": "shrub"})
    sql = "SELECT name FROM plant WHERE kind = 'shrub' ORDER BY height DESC LIMIT 1"
    written, _ = maker.draft(read_program(f"def answer(data):\n    return data.sql({sql!r})"), "model")
    drafts = {"builtin": Finding(probe=found.tool, exact=True), "model": Finding(probe=written)}
    return lambda origin, text: trip.fault(
        question_of(env, text, [["Witch Hazel"]], origin, arguments={"kind": "shrub"}, finding=drafts[origin])
    )


either_origin = pytest.mark.parametrize("origin", ["builtin", "model"])


@either_origin
@pytest.mark.parametrize(
    "text", ["Which shrub plant has the greatest height?", "Which plant of the kind shrub is the tallest?"]
)
def test_a_faithful_wording_passes(fault, origin, text):
    assert fault(origin, text) == ""


@either_origin
@pytest.mark.parametrize(
    "text",
    [
        pytest.param("Which shrub plant has the lowest height?", id="flipped extreme"),
        pytest.param("Which plants are shrubs?", id="dropped extreme"),
        pytest.param("Which plant has the greatest height?", id="dropped condition"),
        pytest.param("Which shrub plant at Ashgate has the greatest height?", id="added value"),
        pytest.param("Which shrub plant with a height below 300 has the greatest height?", id="added number"),
        pytest.param("Which shrub plant has the greatest salary?", id="another quantity"),
        pytest.param("Which plant that is not a shrub has the greatest height?", id="added negation"),
    ],
)
def test_an_unfaithful_wording_is_rejected(fault, origin, text):
    assert fault(origin, text)


def test_the_most_does_not_say_what_is_ranked(fault):
    assert fault("builtin", "Which shrub plant has the most?") == "it drops a quantity"


@pytest.mark.parametrize(
    ("column", "expected"), [("language 2", ""), ("language", "it could mean guides.language")]
)
def test_a_wording_tells_a_column_from_its_plainer_twin(open_env, tmp_path, column, expected):
    rows = [
        "name,language,language_2",
        "Ada,Czech,Welsh",
        "Bo,Welsh,Czech",
        "Cy,Czech,Welsh",
        "Di,Welsh,Czech",
    ]
    (file := tmp_path / "guides.csv").write_text("\n".join(rows))
    env = open_env(file)
    maker, sql = ToolMaker(env.runner), "SELECT name FROM guides WHERE language_2 = 'Czech'"
    tool, arguments = maker.draft(read_program(f"def answer(data):\n    return data.sql({sql!r})"), "model")
    text = f"What are the names of the guides whose {column} is Czech?"
    question = question_of(
        env, text, [["Bo"], ["Di"]], "model", finding=Finding(probe=tool), arguments=arguments
    )
    assert RoundTrip(env.runner, Matcher(env.catalog, env.tools), maker).fault(question) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("How many boats does the north pier hold?", ""),
        ("How many boats does the north pier not hold?", "it adds an extreme or a negation"),
        ("How many berths does the north pier hold?", "it counts what the sentence does not"),
        ("How many boats sank beside the ruined pier?", "it speaks of what the sentence does not"),
    ],
)
def test_a_wording_of_text_asks_what_its_sentence_says(open_env, tmp_path, text, expected):
    sentence = "Beyond its berths the north pier holds 240 boats."
    (file := tmp_path / "harbour.md").write_text(f"# Harbour\n\n{sentence} The quay is closed in winter.\n")
    catalog, cloze = open_env(file).catalog, Cloze("Harbour", "harbour.md", 1, sentence, "240", "amount")
    assert cloze.fault(text, catalog.source, catalog.prompts, catalog.lexicon) == expected
