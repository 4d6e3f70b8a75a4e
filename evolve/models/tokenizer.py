"""Chat turns to token ids and back, without importing transformers."""

from collections.abc import Sequence
from pathlib import Path

import tokenizers  # type: ignore[import-untyped,unused-ignore]

from evolve.models.architecture import Architecture, read_json
from evolve.models.chat_template import ChatTemplate
from evolve.models.protocol import Message, ModelError


class ChatTokenizer:
    """A model's tokenizer and chat template, with the tokens that end its replies."""

    def __init__(self, folder: Path) -> None:
        self._template = ChatTemplate.read(folder)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # The library raises no narrower kind.
            raise ModelError(f"Cannot read {folder / 'tokenizer.json'}: {error}") from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        ends = read_json(folder / "generation_config.json").get("eos_token_id")
        ends = ends if isinstance(ends, list) else [ends]
        ends.append(self._tokenizer.token_to_id(self._template.special_tokens.get("eos_token", "")))
        self.end_tokens: set[int] = {token for token in ends if token is not None}
        self.context_tokens = Architecture(folder).context_tokens

    def encode(self, messages: Sequence[Message], functions: str = "", prefill: str = "") -> tuple[int, ...]:
        # Text read from a damaged file can hold lone surrogates, which the tokenizer refuses.
        text = (self._template.prompt(messages, functions) + prefill).encode(errors="replace").decode()
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def continuation(self, prompt: Sequence[int], output: Sequence[int]) -> str:
        """Decoded after the prompt's end, since some tokenizers drop the space that starts a text."""
        lead = list(prompt[-4:])
        text: str = self._tokenizer.decode([*lead, *output])
        return text[len(self._tokenizer.decode(lead)) :]
