import tomllib
from contextlib import closing
from importlib.resources import files

from evolve.models.checkup import check_model
from evolve.models.providers import ModelSettings, open_model
from tests.models.endpoint import Endpoint

ANSWERS = dict(tomllib.loads(files("evolve.models").joinpath("checkup.toml").read_text("utf-8"))["tasks"])


def check(wording):
    with (
        Endpoint(lambda messages: wording.format(ANSWERS[messages[-1]["content"]])) as endpoint,
        closing(open_model("openai/test", ModelSettings(base_url=endpoint.url))) as model,
    ):
        return check_model(model)


def test_right_answers_pass_whatever_their_dress():
    checkup = check("<think>Let me\nsee.</think>\n**{}**.")
    assert checkup.passed
    assert checkup.right == checkup.total == len(ANSWERS)


def test_fluent_text_that_holds_the_answer_fails():
    checkup = check("It may be {} or something else.")
    assert not checkup.passed
    assert [miss.expected for miss in checkup.misses] == list(ANSWERS.values())


def test_a_weak_model_fails_and_the_exam_is_cheap():
    with closing(
        open_model(
            "local/HuggingFaceTB/SmolLM2-135M-Instruct", ModelSettings(device="cpu", cache_tokens=2_048)
        )
    ) as model:
        checkup = check_model(model)
    assert not checkup.passed
    assert checkup.tokens < 1_300
