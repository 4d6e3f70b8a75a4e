"""Masks secrets in the sources that have no columns to hide: documents, logs, sites, graphs and functions."""

import hmac
import re
import threading
from collections import Counter
from typing import Any

from evolve.sources.copies import fingerprint
from evolve.sources.secret_names import kind_by_name
from evolve.sources.secret_shapes import find_secrets
from evolve.sources.survey.names import words

_APART = "\n\0\n"
"""Stands between values that are searched as one text. No shape runs across it."""
_TABLE = re.compile(r"(?m)^([^|\n]*\|.*\n)([ |:]*-[-| :]*\r?\n)((?:[^|\n]*\|.*(?:\n|\Z))+)")
_CELL_EDGE = re.compile(r"(?<!\\)\|")


class Masker:
    """Puts `HIDDEN_1`, `HIDDEN_2` and so on in the place of one source's secrets.

    A secret always gets the same mask, so counting and grouping by it still give the right answer.
    """

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self.key = b""
        """With a key, a mask depends on its secret alone, and not on the order in which secrets are met."""
        self._masks: dict[object, str] = {}
        self._secrets: dict[str, object] = {}
        self._kinds: Counter[str] = Counter()
        self._lock = threading.Lock()

    @property
    def version(self) -> str:
        """A part of a cached copy's name, so that the copy is made again when the masking changes."""
        return fingerprint([], __file__, 1 << 20) if self.enabled else "unmasked"

    def text(self, text: str) -> str:
        pieces, done = [], 0
        for start, end, kind in sorted(find_secrets(text), key=_longest_first) if self.enabled else ():
            if start >= done:
                pieces += [text[done:start], self._mask(text[start:end], kind)]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def document(self, text: str) -> str:
        """As `text`, and also the cells under a secret's name in a table. Rich documents come as Markdown."""
        if self.enabled and "|" in text:
            text = _TABLE.sub(self._table, re.sub(r"\r(?!\n)", "\n", text))
        return self.text(text)

    def _table(self, table: re.Match[str]) -> str:
        names, rows = _CELL_EDGE.split(table[1]), [_CELL_EDGE.split(line) for line in table[3].split("\n")]
        context = {word for name in names for word in words(name)}
        for at, name in enumerate(names):
            filled = [row for row in rows if at < len(row) and row[at].strip()]
            cells = list(dict.fromkeys(row[at].strip() for row in filled))
            if cells and name.strip() and (kind := kind_by_name(name.strip(" *`\r\n"), cells, context)):
                for row in filled:
                    row[at] = f" {self._mask(row[at].strip(), kind)} "
        return table[1] + table[2] + "\n".join(map("|".join, rows))

    def field(self, name: str, values: list[Any]) -> list[Any]:
        """The plain values of one field, which its name may show to be secret as a whole."""
        texts = [str(value) for value in values if value not in (None, "")]
        if not self.enabled or not texts:
            return values
        if kind := kind_by_name(name, list(dict.fromkeys(texts)), set()):
            return [value if value in (None, "") else self._mask(value, kind) for value in values]
        # They are judged together, so that an id is not taken for a card number by chance.
        whole = _APART.join(str(value).replace("\0", "") for value in values)
        if (masked := self.text(whole)) == whole:
            return values
        pairs = zip(values, whole.split(_APART), masked.split(_APART), strict=True)
        return [value if before == after else after for value, before, after in pairs]

    def data(self, value: Any, name: str = "") -> Any:
        """Lists and dictionaries at any depth, as JSON has them."""
        if isinstance(value, dict):
            return {key: self.data(each, key) for key, each in value.items()}
        if not isinstance(value, list):
            return self.field(name, [value])[0]
        if not any(isinstance(each, dict | list) for each in value):
            return self.field(name, value)
        if all(isinstance(each, dict) and each.keys() == value[0].keys() for each in value) and value[0]:
            columns = [self.data([record[key] for record in value], key) for key in value[0]]
            return [dict(zip(value[0], cells, strict=True)) for cells in zip(*columns, strict=True)]
        return [self.data(each, name) for each in value]

    def unmasked(self, value: Any) -> Any:
        """The secret that a mask stands for, so that one function's token can be passed to another."""
        return self._secrets.get(value, value) if isinstance(value, str) else value

    def warnings(self) -> list[str]:
        counts = ", ".join(f"{kind} ({count:,})" for kind, count in sorted(self._kinds.items()))
        return [f'Masked as HIDDEN_…: {counts}. shown_columns = ["*"] shows them.'] if counts else []

    def _mask(self, secret: object, kind: str) -> str:
        with self._lock:
            if secret not in self._masks:
                keyed = self.key and hmac.digest(self.key, repr(secret).encode(), "sha256")[:6].hex()
                self._masks[secret] = mask = f"HIDDEN_{keyed or len(self._masks) + 1}"
                self._secrets[mask] = secret
                self._kinds[kind] += 1
            return self._masks[secret]


def _longest_first(found: tuple[int, int, str]) -> tuple[int, int]:
    return found[0], -found[1]
