"""Tells which key a question means, where one table refers to another in several roles, or to itself."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

from evolve.language.words import Lexicon, spoken
from evolve.prompts import Prompts
from evolve.sources.protocol import Survey, Table

_FURTHEST = 7


class Key(NamedTuple):
    """A foreign key, with the stems by which a question says its role."""

    table: str
    column: str
    target: str
    """Empty for a column that holds names, and refers to no table."""
    stems: frozenset[str]

    @property
    def name(self) -> str:
        return f"{self.table}.{self.column}"


class Role(NamedTuple):
    """The key that a value goes with, and the run of words that says both."""

    key: Key
    first: int
    after: int


class Roles:
    """Reads roles from a question's words, stop words included: "from" and "to" decide much."""

    def __init__(self, survey: Survey, lexicon: Lexicon, prompts: Prompts) -> None:
        self._stem, self._words = lexicon.stem, prompts["words.roles"]
        self._empty = set(prompts["words.empty"].split()) - set(self._words["stops"].split())
        self._prepositions = set(self._words["prepositions"].split())
        columns: dict[tuple[str, str], list[str]] = defaultdict(list)
        for join in survey.joins:
            columns[join.table, join.target_table].append(join.column)
        self.groups = [
            self._keys(table, target, list(dict.fromkeys(names)))
            for (table, target), names in columns.items()
            if len(set(names)) > 1 or table == target
        ]
        """The keys that lead from one table to the same other one, and columns that do their work."""
        self.groups += filter(None, (self._ends(table, survey) for table in survey.tables))

    def plain(self, keys: Sequence[Key]) -> set[Key]:
        """A key that is named only after its target is meant where no role is said."""
        found = {key for key in keys if not key.stems}
        return found if len(found) == 1 < len(keys) else set()

    def said(self, keys: Sequence[Key], words: Sequence[str], taken: Collection[int] = ()) -> set[Key]:
        """Those that the words outside `taken` say. A preposition counts only with no value after it."""
        nouns, found = self._stems(keys[0].target), set()
        for at, word in enumerate(words):
            following = [w for w in words[at + 1 : at + 4] if w not in self._words["determiners"].split()]
            counts = word not in self._prepositions or not following or self._stem(following[0]) in nouns
            if counts and at not in taken and (key := self._key_of(keys, word)):
                found.add(key)
        return found

    def of_value(
        self, keys: Sequence[Key], words: Sequence[str], first: int, after: int, column: str,
        values: Collection[int],
    ) -> Role | None:  # fmt: skip
        """The role of the value that starts at the word `first`. `values` are the places of all values."""
        names = (
            self._stems(keys[0].target)
            | self._stems(column)
            | {s for key in keys for s in self._stems(key.column)}
        )
        is_listed = False
        for at in range(first - 1, max(-1, first - 1 - _FURTHEST), -1):
            if at not in values and (key := self._key_of(keys, words[at])):
                start = at
                while start and self._key_of(keys, words[start - 1]) == key:
                    start -= 1
                if key.table == key.target and self._is_a_title(words, start, first):
                    return None
                while after < len(words) and self._stem(words[after]) in self._stems(
                    f"{key.target} {column}"
                ):
                    after += 1
                return Role(key, first if is_listed else start, after)
            if at in values and (
                at + 1 in values or words[at + 1] in self._words["lists"].split() or is_listed
            ):
                is_listed = True
            elif not (
                words[at] in {*self._empty, *self._words["lists"].split()} or self._stem(words[at]) in names
            ):
                break
        # "How many did Lyon receive?"
        is_subject = any(
            word in self._words["auxiliaries"].split() for word in words[max(0, first - 3) : first]
        )
        if is_subject and after < len(words) and (key := self._key_of(keys, words[after])):
            # In "whom does Ann report to", the role is the other row's.
            is_reversed = key.table == key.target and any(
                w in self._words["ties"].split() for w in words[after + 1 : after + 2]
            )
            return None if is_reversed or words[after] in self._prepositions else Role(key, first, after + 1)
        return None

    def _ends(self, table: Table, survey: Survey) -> list[Key]:
        """Two columns, such as an origin and a destination, with the same names and no key."""
        referring = {join.column for join in survey.joins if join.table == table.name}
        texts = [each for each in table.columns if each.type == "text" and each.name not in referring]
        ends = [
            [each for each in texts if _has(spoken(each.name).split(), names)]
            for names, _ in self._words["synonyms"][:2]
        ]
        for one, other in product(*ends):
            if one is not other and set(one.examples) & set(other.examples):
                return self._keys(table.name, "", [one.name, other.name])
        return []

    def _is_a_title(self, words: Sequence[str], start: int, value: int) -> bool:
        """In "the pay of the mentor Ann", Ann is the row itself. In "who has the mentor Ann", she is not."""
        ties = self._words["ties"].split()
        return not any(word in ties for word in words[max(0, start - 2) : value])

    def _key_of(self, keys: Sequence[Key], word: str) -> Key | None:
        meant = [key for key in keys if self._stem(word) in key.stems]
        return meant[0] if len(meant) == 1 else None

    def _stems(self, name: str) -> set[str]:
        return set(map(self._stem, spoken(name).split()))

    def _keys(self, table: str, target: str, columns: list[str]) -> list[Key]:
        keys, idle = [], {*map(self._stem, self._words["idle"].split()), *self._stems(target)}
        if len(columns) > 1:
            idle |= set.intersection(*map(self._stems, columns))
        for column in columns:
            own = [word for word in spoken(column).split() if self._stem(word) not in idle]
            # A reviewer reviews.
            said = [*own, *(re.sub(r"(?<=\w{4})(er|or|ee)$", "", word) for word in own)]
            for names, synonyms in self._words["synonyms"]:
                if _has(own, names):
                    said += synonyms.split()
            keys.append(Key(table, column, target, frozenset(map(self._stem, said))))
        return keys


def _has(words: Sequence[str], names: str) -> bool:
    """Whether a word is one of the names, or starts with a long one."""
    return any(
        word == name or (len(name) > 3 and word.startswith(name)) for word in words for name in names.split()
    )
