import keyword
from typing import get_args

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, GIVE_UP, WRITE, FormatName, Step, StepError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
every_format = pytest.mark.parametrize("name", get_args(FormatName))

CODE = 'def total(data, town="Varnby"):\n    return data.sql("SELECT 1 WHERE :town = \'a;1\'", town=town)'
WRITTEN = (WRITE, {"code": CODE})
CALLED = ("total", {"town": "Varnby"})

names = st.from_regex(r"[a-z][a-z0-9_]{0,8}", fullmatch=True).filter(
    lambda name: not keyword.iskeyword(name) and name not in (FINISH, GIVE_UP)
)
texts = st.text(st.characters(codec="utf-8"), max_size=20)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)
words = st.sampled_from(
    [*"{}\"'<>*:\n", "Varnby", "3.5", "I need", "北京", "`x`", "a;1", '{"name": "Odile"}']
)
prose = st.lists(words, max_size=6).map(lambda parts: " ".join(parts).strip())
code = texts.map(lambda text: f"def tool(data, value={text!r}):\n    return [(value,)]")
steps = st.one_of(
    st.builds(Step, action=names, arguments=st.dictionaries(names, values, max_size=3), thought=prose),
    st.builds(Step, action=st.just(WRITE), arguments=st.fixed_dictionaries({"code": code}), thought=prose),
    st.builds(
        Step, action=st.just(FINISH), arguments=st.fixed_dictionaries({"answer": prose}), thought=prose
    ),
    st.builds(Step, action=st.just(GIVE_UP), thought=prose),
)
MARKS = [
    *"\n \t{}[]():*`\"'\\<\0-",
    *("```", "```python\n", "def f(", "import a\n", "f(a=", "Thought:", "Action", "Action:", "Action Input:"),
    *("Answer", "Final Answer:", "<think>", "</think>", "<tool>", "</tool>", "<final_answer>", "<tool_call>"),
    *(
        "<|startofthink|>",
        *("<function=f>", "</function>", "<parameter=a>", "</parameter>"),
        '{"name": ',
        '"arguments": ',
        '{"command": ',
        '"\\ud83d"',
        "null",
        "9" * 400 + "+1j",
    ),
]


def read(name, reply):
    """The action and its arguments, or None for a reply that is refused."""
    try:
        step = FORMATS[name].parse(reply)
    except StepError:
        return None
    assert Step.model_validate_json(step.model_dump_json()).action == step.action
    return step.action, step.arguments


@every_format
@seeded
@given(steps)
@example(Step(action="check", arguments={"answer": ""}))
@example(Step(action=FINISH, arguments={"answer": '{"name": "Odile"}'}))
def test_a_written_step_is_parsed_back(name, step):
    assert FORMATS[name].parse(FORMATS[name].write(step)) == step


@every_format
@seeded
@given(
    steps, st.lists(st.sampled_from(MARKS) | texts, max_size=8).map("".join), st.integers(0, 120), st.data()
)
def test_a_damaged_reply_gives_a_step_that_can_be_stored_or_a_step_error(name, step, junk, at, data):
    written = FORMATS[data.draw(st.sampled_from(list(FORMATS)))].write(step)
    for reply in (junk, written[:at], written[:at] + junk + written[at:]):
        found = read(name, reply)
        assert found is None or found[0]


@pytest.mark.parametrize(
    "value", ['"\\ud83d"', "[" * 400 + "]" * 400, "9" * 400 + "+1j", "9" * 5000], ids=len
)
def test_arguments_that_cannot_be_stored_are_refused(value):
    assert read("react", f'Action: total\nAction Input: {{"town": {value}}}') is None
    assert read("code", f"total(town={value})") is None


@every_format
def test_long_junk_is_read_to_its_end(name):
    # At this length a pattern that backtracks would run for hours, so the test needs no clock.
    for lead, unit in [
        *(("x", unit) for unit in ("\n", " ", "- \n", "*", "{", "}", "{}", "<", "`", "<tool> ", "<think>")),
        *(("Action", ":"), ("Answer", " "), ("```", " "), ("<tool>", "a"), ("from ", "a.")),
        *(("<tool_call>", " "), ("x", "<tool_call>"), ("<function=", "a"), ("<function=f>", "<parameter=")),
    ]:
        junk = lead + unit * (300_000 // len(unit)) + "."
        assert read(name, junk) in (None, (FINISH, {"answer": junk}))


@every_format
@pytest.mark.parametrize(
    "reply",
    [
        f"The query is\n```sql\nSELECT 1\n```\nso:\n```python\n{CODE}\n```",
        f"I could use ```SELECT 1``` here.\n```python\n{CODE}\n```",
        f"```python\ndef draft(data):\n    pass\n```\nOr better:\n```python\n{CODE}\n```",
        f"```python\n{CODE}\n```\nUse it so:\n```python\nprint(total(data))\n```",
        f"```python\n{CODE}\n```\n```python\ndef main():\n    pass\n```",
        f"Here is the tool:\n{CODE}\nIt returns the total, as asked.",
        f"```python\n{CODE}",
        f"```python\n{CODE}```",
        f"``` Python \r\n{CODE}\n```",
    ],
    ids=range(9),
)
def test_the_code_that_defines_the_tool_is_found(name, reply):
    assert read(name, reply) == WRITTEN


def test_a_fence_inside_a_sentence_does_not_hide_the_call():
    assert read("code", 'Not ```SELECT 1``` but:\n```python\ntotal(town="Varnby")\n```') == CALLED


def test_unfenced_code_keeps_its_faulty_last_line():
    broken = "def total(data):\n    rows = data.sql('SELECT 1')\n    return (rows"
    assert read("code", broken) == (WRITE, {"code": broken})


@pytest.mark.parametrize(
    "name, reply",
    [
        ("native", 'I will call it. {"name": "total", "arguments": {"town": "Varnby"}} That is all.'),
        ("native", '<tool_call>\n{"name": "total", "arguments": "{\\"town\\": \\"Varnby\\"}"}\n</tool_'),
        ("native", '{"name": "total", "parameters": {"town": "Varnby"}}'),
        ("native", '<|python_tag|>{"type": "function", "name": "total", "parameters": {"town": "Varnby"}}'),
        ("native", '<function=total>{"town": "Varnby"}</function>'),
        ("native", "<function=total><parameter=town>Varnby</parameter></function>"),
        ("native", "<tool_call>\n<function=total>\n<parameter=town>\nVarnby\n</function>\n</tool_call>"),
        ("modelscope", 'Sure: {"api_name": "total", "parameters": {"town": "Varnby"}}'),
        ("autogpt", 'For {town}: {"command": {"name": "total", "args": {"town": "Varnby"}}}'),
        ("react", "**Action**: `total`\n**Action Input**: {'town': 'Varnby'}"),
        ("toolllama", 'Action: total\nAction Input: It is\n```json\n{"town": "Varnby"}\n```'),
        ("xml", '<tool>total</tool>\n<tool_input>{"town": "Varnby"}</tool_in'),
        ("code", 'total(data, town="Varnby")'),
        ("code", '```\ndata.call("total", town="Varnby")\n```'),
    ],
)
def test_a_loosely_written_call_is_parsed(name, reply):
    assert read(name, reply) == CALLED


def in_tags(action, **arguments):
    """As Qwen3.5's chat template writes a call."""
    tags = "".join(f"<parameter={name}>\n{text}\n</parameter>\n" for name, text in arguments.items())
    return f"<tool_call>\n<function={action}>\n{tags}</function>\n</tool_call>"


def test_a_call_in_tags_keeps_its_thought_and_its_values():
    texts = {"code": "007", "price": "1.50", "name": ' "A" <b>\nB ', "word": "NaN"}
    written = in_tags("total", **texts, limit="20", share="0.5", fields='{"name": "Odile"}')
    step = FORMATS["native"].parse(f"I will add.\n\n{written}\n{in_tags('other')}")
    typed = {"limit": 20, "share": 0.5, "fields": {"name": "Odile"}}
    assert step == Step(action="total", arguments=texts | typed, thought="I will add.")
    assert read("native", in_tags(WRITE, code=CODE)) == WRITTEN
    assert read("native", in_tags(FINISH, answer='["a"]')) == (FINISH, {"answer": '["a"]'})
    assert read("native", in_tags(GIVE_UP)) == (GIVE_UP, {})


@every_format
@pytest.mark.parametrize("action, arguments", [CALLED, WRITTEN, (FINISH, {"answer": "42"})])
def test_half_a_stop_word_or_an_invented_observation_is_dropped(name, action, arguments):
    form = FORMATS[name]
    endings = [form.stop[:size] for size in range(3, len(form.stop) + 1)] + [f"{form.stop} 7\nAnswer: 7"]
    for ending in endings:
        assert read(name, form.write(Step(action=action, arguments=arguments)) + ending) == (
            action,
            arguments,
        )


@pytest.mark.parametrize(
    "name, reply",
    [
        *((name, " \n") for name in FORMATS),
        ("code", "I am not sure."),
        ("react", 'Action: total\nAction Input: {"town": "Var'),
        ("native", '<tool_call>{"name": "total", "argum'),
        ("native", '<tool_call>{"name": "", "arguments": {}}</tool_call>'),
        ("native", "<tool_call>\n<function=total>\n<parameter=town>\nVar"),
        ("native", "<tool_call>\n<function=total>\n"),
        ("autogpt", '{"command": {"name": 7}}'),
    ],
)
def test_a_reply_with_no_step_is_refused(name, reply):
    assert read(name, reply) is None
