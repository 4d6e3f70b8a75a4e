import pytest

from evolve.matching.matcher import Matcher
from evolve.solver.policies.choice import Policies
from tests.solver.scripted import Scripted


class Sized(Scripted):
    needs_guidance = False


@pytest.mark.parametrize(
    ("steerable", "needs_guidance", "solver", "expected"),
    [
        pytest.param(True, True, {}, "QueryPolicy", id="a small model that can be held"),
        pytest.param(True, False, {}, "Policy", id="a strong local model"),
        pytest.param(False, True, {}, "Policy", id="a small model that cannot be held"),
        pytest.param(True, False, {"guided": True}, "QueryPolicy", id="guided by a setting"),
        pytest.param(True, True, {"guided": False}, "Policy", id="freed by a setting"),
        pytest.param(True, True, {"format": "react"}, "Policy", id="another format"),
        pytest.param(True, True, {"template": "brief"}, "TemplatePolicy", id="a template"),
    ],
)
def test_a_model_is_guided_only_if_it_can_be_and_needs_to_be(
    open_env, nursery_path, steerable, needs_guidance, solver, expected
):
    env, model = open_env(nursery_path, solver=solver), Sized(steerable=steerable)
    model.needs_guidance = needs_guidance
    policy = Policies(env, Matcher(env.catalog, env.tools)).for_search(model, "How many plants are there?")
    assert type(policy).__name__ == expected
