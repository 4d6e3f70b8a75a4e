"""Mixtral-8x7B-Instruct v0.1's template, and its tokenizer, by which an export's rows are measured."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from evolve.models.chat import with_functions_as_text, without_system_turn
from evolve.models.protocol import Message

CONTROL = re.compile(r"</?s>|\[/?INST\]")


def as_text(turns: Sequence[Message], functions: str) -> str:
    """Without the opening `<s>` and the space after it, which tokenizers add."""
    merged = without_system_turn(with_functions_as_text(turns, functions) if functions else turns)
    return "".join(
        f" [INST] {turn.content} [/INST]" if turn.role == "user" else f" {turn.content}</s>"
        for turn in merged
    ).removeprefix(" ")


def fits(turns: Sequence[Message], functions: str, limit: int) -> bool:
    """A part has at most a token for each byte, a leading space and an end, so few rows need tokenizing."""
    parts = as_text(turns, functions).removesuffix("</s>").split("</s> ")
    if 1 + sum(len(part.encode()) + 2 for part in parts) <= limit:
        return True
    return 1 + sum(len(_tokenizer().encode(part, bos=False, eos=True)) for part in parts) <= limit


@cache
def _tokenizer() -> Any:
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    return MistralTokenizer.v1().instruct_tokenizer.tokenizer
