"""Turns exported conversations into token ids, with labels on the taught turns alone."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from evolve.models.chat_template import ChatTemplate
from evolve.models.protocol import Message

IGNORED = -100
Row = dict[str, Any]


class Masker:
    """Makes the rows of a trainer, and counts those that it leaves out."""

    def __init__(self, tokenizer: Any, max_tokens: int) -> None:
        self._tokenizer, self._max_tokens = tokenizer, max_tokens
        self._template = ChatTemplate(tokenizer.chat_template, tokenizer.special_tokens_map)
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
                at, chosen = self._sides(row["prompt"], row["chosen"][0], row)
                _, rejected = self._sides(row["prompt"], row["rejected"][0], row)
                if self._fits(max(chosen, rejected, key=len)):
                    self.counts["tokens"] += len(chosen) + len(rejected)
                    yield {
                        "prompt_ids": chosen[:at],
                        "chosen_ids": chosen[at:],
                        "rejected_ids": rejected[at:],
                    }

    def tasks(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Each prompt becomes the engine's text, less what the tokenizer puts before any text."""
        added = self._tokenizer.decode(self._tokenizer.encode(""))
        for row in rows:
            text = self._template.prompt([Message(turn["role"], turn["content"]) for turn in row["prompt"]])
            if not self._holds_control_text(row) and self._fits(ids := self._ids(text)):
                self.counts["tokens"] += len(ids)
                yield {
                    "prompt": text.removeprefix(added).removeprefix(" " * bool(added)),
                    "task": row["task"],
                }

    def _add(self, examples: list[Row], start: int, ids: list[int]) -> None:
        """Turns share an example, unless the template rewrites earlier turns when more follow."""
        earlier = examples[-1] if examples else {"input_ids": [], "labels": []}
        shared = len(earlier["input_ids"])
        labels = examples.pop()["labels"] if shared and ids[:shared] == earlier["input_ids"] else []
        examples.append(
            {"input_ids": ids, "labels": labels + [IGNORED] * (start - len(labels)) + ids[start:]}
        )

    def _sides(self, prompt: list[Row], reply: Row, row: Row) -> tuple[int, list[int]]:
        """Where the reply starts, and the ids up to the token that ends it. The prompt is the engine's."""
        turns = [Message(turn["role"], turn["content"]) for turn in prompt]
        functions = json.dumps(row["tools"], ensure_ascii=False) if row.get("tools") else ""
        text, answered = (
            self._template.prompt(turns, functions),
            self._template.answered(turns, functions, reply["content"]),
        )
        asked, whole = self._ids(text), self._ids(answered)
        if whole[: (start := len(asked))] != asked:
            # The prompt's last token ran into the reply, which it cannot do when the model is asked.
            whole = asked + self._ids(answered.removeprefix(text))
        end = self._tokenizer.eos_token_id
        return start, whole[: whole.index(end, start) + 1] if end in whole[start:] else whole

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _holds_control_text(self, row: Row) -> bool:
        """A cell that spells a special token would end a turn, or start another's."""
        text = json.dumps(row, ensure_ascii=False)
        self.counts["control_text"] += (found := any(token in text for token in self._control))
        return found

    def _fits(self, ids: list[int]) -> bool:
        self.counts["rows" if (fits := len(ids) <= self._max_tokens) else "too_long"] += 1
        return fits
