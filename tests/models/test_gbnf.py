import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.models.gbnf import gbnf

CHARACTERS = 'aB "\\\n]-.|*é。'
members = st.sampled_from([*map(re.escape, CHARACTERS), "a-c", r"\n", r"\d"])
atoms = st.sampled_from([*map(re.escape, CHARACTERS), '"', " ", ".", r"\n", r"\d"]) | st.builds(
    "[{}{}]".format, st.sampled_from(["", "^"]), st.lists(members, min_size=1, max_size=3).map("".join)
)
repeats = st.sampled_from(["", "", "?", "*", "+", "+?", "{2}", "{1,2}"])
patterns = st.recursive(
    st.builds("{}{}".format, atoms, repeats),
    lambda inner: (
        st.builds("{}{}".format, inner, inner) | st.builds("(?:{}|{}){}".format, inner, inner, repeats)
    ),
    max_leaves=5,
)


def as_pattern(grammar):
    """In GBNF spaces only part things, and an operator repeats the whole of a literal."""
    return re.sub(r'\[[^\]]*\]|"([^"]*)"| ', lambda m: f"(?:{m[1]})" if m[1] else m[0].strip(), grammar[9:])


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(patterns, st.data())
def test_a_grammar_takes_the_texts_that_its_pattern_takes(pattern, data):
    fitting = data.draw(st.from_regex(re.compile(pattern, re.ASCII), fullmatch=True))[:8]
    for text in (fitting, fitting[1:], fitting * 2, data.draw(st.text(CHARACTERS, max_size=3))):
        taken = [bool(re.fullmatch(each, text, re.ASCII)) for each in (pattern, as_pattern(gbnf(pattern)))]
        assert taken[0] == taken[1]


def test_a_grammar_is_spelt_as_llama_cpp_reads_it():
    assert gbnf(r'ab+(?:c|"\))?[^\n0-9/-]{3,9}是。') == (
        r'root ::= "a" "b" + ( "c" | "\x22\x29" ) ? [^\x0A0-9\x2F\x2D] {3,9} "是\U00003002"'
    )


@pytest.mark.parametrize("pattern", ["^a", "a$", r"\ba", "(?i)a", "(?=a)a", r"(a)\1"])
def test_what_no_grammar_can_say_is_refused(pattern):
    with pytest.raises(ValueError, match="A grammar has no"):
        gbnf(pattern)
