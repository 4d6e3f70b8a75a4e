"""Turns exported conversations into token ids, with labels on the taught turns alone."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from jinja2 import TemplateError

from evolve.models.chat import with_functions_as_text, without_system_turn
from evolve.models.protocol import Message

IGNORED = -100
Row = dict[str, Any]


class Masker:
    def __init__(self, tokenizer: Any, max_tokens: int) -> None:
        self._tokenizer, self._max_tokens = tokenizer, max_tokens
        self._control = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self.counts = Counter[str]()

    def supervised(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if self._holds_control_text(row):
                continue
            turns = row["messages"]
            replies = [place for place, turn in enumerate(turns) if turn["role"] == "assistant"]
            examples: list[Row] = []
            for place, taught in zip(replies, row.get("taught") or [True] * len(replies), strict=True):
                if taught:
                    self._add(examples, *self._sides(turns[:place], turns[place], row))
            if examples and self._fits(examples[-1]["input_ids"]):
                self.counts["tokens"] += sum(len(example["input_ids"]) for example in examples)
                yield from examples

    def pairs(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if not self._holds_control_text(row):
                sides = [self._sides(row["prompt"], row[side][0], row)[1] for side in ("chosen", "rejected")]
                if self._fits(max(sides, key=len)):
                    self.counts["tokens"] += sum(map(len, sides))
                    prompt, tools = self._accepted(row["prompt"], row)
                    replies = {side: row[side] for side in ("chosen", "rejected")}
                    yield {"prompt": prompt, **replies, "tools": json.dumps(tools)}

    def _add(self, examples: list[Row], start: int, ids: list[int]) -> None:
        """Turns share an example, unless the template rewrites earlier turns when more follow."""
        earlier = examples[-1] if examples else {"input_ids": [], "labels": []}
        shared = len(earlier["input_ids"])
        labels = examples.pop()["labels"] if shared and ids[:shared] == earlier["input_ids"] else []
        examples.append(
            {"input_ids": ids, "labels": labels + [IGNORED] * (start - len(labels)) + ids[start:]}
        )

    def _sides(self, prompt: list[Row], reply: Row, row: Row) -> tuple[int, list[int]]:
        """Where the reply starts, and the ids up to the token that ends it."""
        turns, tools = self._accepted(prompt, row)
        asked, whole = self._ids(turns, tools, True), self._ids([*turns, reply], tools, False)
        start = next((at for at, (a, b) in enumerate(zip(asked, whole, strict=False)) if a != b), len(asked))
        end = self._tokenizer.eos_token_id
        return start, whole[: whole.index(end, start) + 1] if end in whole[start:] else whole

    def _accepted(self, prompt: list[Row], row: Row) -> tuple[list[Row], list[Row] | None]:
        """Reshaped as the embedded engine does it, for a template without tools or a system turn."""
        turns, tools = tuple(Message(turn["role"], turn["content"]) for turn in prompt), row.get("tools")
        if tools and "tools" not in str(self._tokenizer.chat_template):
            turns, tools = with_functions_as_text(turns, json.dumps(tools, ensure_ascii=False)), None
        try:
            self._tokenizer.apply_chat_template(list(map(asdict, turns)), tools=tools, tokenize=False)
        except TemplateError:
            turns = without_system_turn(turns)
        return list(map(asdict, turns)), tools

    def _ids(self, turns: list[Row], tools: list[Row] | None, open_ended: bool) -> list[int]:
        options = {"tools": tools, "add_generation_prompt": open_ended, "return_dict": False}
        return list(self._tokenizer.apply_chat_template(turns, **options))

    def _holds_control_text(self, row: Row) -> bool:
        """A cell that spells a special token would end a turn, or start another's."""
        text = json.dumps(row, ensure_ascii=False)
        self.counts["control_text"] += (found := any(token in text for token in self._control))
        return found

    def _fits(self, ids: list[int]) -> bool:
        self.counts["rows" if (fits := len(ids) <= self._max_tokens) else "too_long"] += 1
        return fits
