"""All text for models, and the words of each language, read from the TOML files beside this one."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

import jinja2

from evolve.models.protocol import Message

Language = Literal["en", "zh"]

_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_template = cache(_JINJA.from_string)


@cache
def _load(language: Language) -> dict[str, Any]:
    files = sorted((Path(__file__).parent / language).glob("*.toml"))
    return {file.stem: tomllib.loads(file.read_text(encoding="utf-8")) for file in files}


class Prompts:
    def __init__(self, language: Language = "en") -> None:
        self.language = language

    def __getitem__(self, path: str) -> Any:
        """`file.table.key`, as it stands in the file."""
        entry = _load(self.language)
        for key in path.split("."):
            entry = entry[key]
        return entry

    def text(self, path: str, /, **variables: Any) -> str:
        return _template(self[path]).render(variables).strip()

    def messages(self, path: str, /, **variables: Any) -> tuple[Message, ...]:
        """The part that calls share comes first, so that an engine computes it once."""
        turns = [Message("system", self.text(f"{path}.system", **variables))]
        for asked, replied in self[path].get("examples", []):
            turns += [Message("user", asked), Message("assistant", replied)]
        return (*turns, Message("user", self.text(f"{path}.user", **variables)))
