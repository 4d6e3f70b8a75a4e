"""Properties of what crosses the worker's pipe."""

from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox import Limits, open_sandbox

scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12
)


@pytest.fixture(scope="module")
def sandbox():
    with closing(open_sandbox("bubblewrap", Limits(seconds=120))) as opened:
        yield opened


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(values)
def test_a_json_value_survives_every_crossing(sandbox, value):
    code = "def tool(data, value): return data.echo(value)"
    outcome = sandbox.run(code, "tool", {"value": value}, lambda _, args, __: args[0])
    assert (outcome.status, repr(outcome.value)) == ("ok", repr(value))
