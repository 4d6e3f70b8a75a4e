"""Reasoning is taken out of a reply before any task or cache sees it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.models.gateway import Gateway
from evolve.models.protocol import Message, Reply
from evolve.models.reasoning import without_reasoning
from evolve.models.tasks import Call, complete
from tests.models.served import say, serve
from tests.models.test_gateway import Cache

__all__ = ["serve"]


def cleaned(text, finish="stop", request=None, may_think=True):
    reply = without_reasoning(Reply(text, finish, 1, 2, 3), request or say("Well?"), may_think)
    return reply.text, reply.finish


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(
        [
            ("", "</think>"),
            ("<think>", "</think>"),
            ("\n<think>\n", "\n</think>\n\n"),
            ("[THINK]", "[/THINK]"),
        ]
    ),
    st.lists(st.sampled_from(["Yes", "\n", "1. Why?", "```python\nf()\n```", "<", " "])).map("".join),
    st.data(),
)
def test_a_reply_that_is_cut_anywhere_shows_none_of_its_reasoning(marks, reasoning, data):
    whole = f"{marks[0]}{reasoning}{marks[1]}Done"
    assert cleaned(whole) == ("Done", "stop")
    text, finish = cleaned(whole[: data.draw(st.integers(0, len(whole)))], "length")
    assert "Done".startswith(text) and finish == "length"


@pytest.mark.parametrize("text", ["<think>Yes, I would say", "<think>a</think>\n<think>Yes"])
def test_reasoning_that_never_ends_is_no_answer(text):
    assert cleaned(text, may_think=False) == ("", "length")


def test_what_cannot_be_reasoning_is_kept():
    query = "SELECT 1 WHERE log LIKE '%</think>%'"
    quoting = say("Which logs hold </think>?")
    assert (
        cleaned(query, request=quoting)
        == cleaned(f"Hm.\n</think>\n{query}", request=quoting)
        == (query, "stop")
    )
    assert cleaned(query, request=say("Well?", pattern=".*")) == (query, "stop")
    assert cleaned("1. Why?\n2. Wh", "length", may_think=False) == ("1. Why?\n2. Wh", "length")


def test_reasoning_is_paid_for_and_reaches_no_task_or_cache(serve):
    cache = Cache()
    gateway = Gateway([serve("mixtral", lambda _: "Yes, or else not.\n</think>\n\nNo")[1]], cache)
    gateway.resumes = True
    reply = gateway.run(complete(Call("judge", (Message("user", "Well?"),))))
    assert (reply.text, reply.output_tokens, list(cache.values())) == ("No", 7, [reply])
