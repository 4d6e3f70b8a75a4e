import pytest

from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.round_trip import RoundTrip
from evolve.matching.matcher import Matcher
from evolve.toolmaking.maker import ToolMaker
from evolve.toolmaking.programs import read_program
from tests.explorer.test_probes import query_of
from tests.solver.scripted import question_of


@pytest.fixture(scope="module")
def fault(probed_nursery):
    """Of a wording of "the tallest shrub", as the grammar or a model would write its probe."""
    bench, maker = probed_nursery, ToolMaker(probed_nursery)
    probes, trip = BuiltinProbes(bench, maker), RoundTrip(bench, Matcher(bench), maker)
    query = query_of(probes.grammar, "plant list", "kind equals, height highest")
    found = probes.find(query, {"kind": "shrub"})
    sql = "SELECT name FROM plant WHERE kind = 'shrub' ORDER BY height DESC LIMIT 1"
    written, _ = maker.draft(read_program(f"def answer(data):\n    return data.sql({sql!r})"), "model")
    drafts = {"builtin": {"probe": found.tool, "query": query.model_dump()}, "model": {"probe": written}}
    return lambda origin, text: trip.fault(
        question_of(bench, text, [["Witch Hazel"]], origin, arguments={"kind": "shrub"}, **drafts[origin])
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
        pytest.param("Which plant that is not a shrub has the greatest height?", id="added negation"),
    ],
)
def test_an_unfaithful_wording_is_rejected(fault, origin, text):
    assert fault(origin, text)
