"""Keeps what was learnt of a database in the private cache, until the tables that it was read from change."""

import hashlib
import json
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from evolve.sources.dialects import mentions

T = TypeVar("T")
Stamp = list[str]
"""Two texts, which change with a table's definition and with its rows."""

_LONGEST_BEHIND = 86_400
_FAILURE_SECONDS = 600
_SCHEMA = """
    PRAGMA secure_delete = ON; PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS learnt (key PRIMARY KEY, hidden, stamps, saved, failed, value);
    CREATE TABLE IF NOT EXISTS large (name PRIMARY KEY);
"""


class Memory:
    """The survey of one database, its index of values and the like. Each entry knows the tables that it read.

    A large table may be written to all day. What is known of it is used for up to a day after it has changed,
    and it is then listed in `behind`, so that whoever needs it as it is now can have it read again.
    A memory that is not open keeps nothing, and one whose file fails only forgets.
    """

    def __init__(self) -> None:
        self.stamps: Mapping[str, Stamp] = {}
        self._by_word: dict[str, list[str]] = {}
        self.behind: set[str] = set()
        self._database: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._dialect = self._variant = self._hidden = ""
        self._large: set[str] = set()
        self._with_secrets: Collection[str] = ()
        self._renews, self._opened = False, time.time()

    def open(self, path: Path, variant: object, dialect: str, renew: bool) -> None:
        """Nothing is shared between variants. With `renew`, no table starts out behind."""
        self._variant, self._dialect, self._renews = digest(variant), dialect, renew
        with suppress(sqlite3.Error):
            self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            try:
                self._database.executescript(_SCHEMA)
            except sqlite3.DatabaseError as error:
                if not isinstance(error, sqlite3.OperationalError):  # It is damaged.
                    path.write_bytes(b"")
                    self._database.executescript(_SCHEMA)
        self._large = {name for (name,) in self._execute("SELECT name FROM large")}
        self._execute("DELETE FROM learnt WHERE saved < ?", time.time() - 30 * _LONGEST_BEHIND)

    def stamp(self, stamps: Mapping[str, Stamp]) -> None:
        """Say how the tables are now."""
        self.stamps, self._by_word = stamps, {}
        for name in stamps:
            self._by_word.setdefault(max(_words(_bare(name)), key=len), []).append(name)

    def hide(self, columns: Collection[str], with_secrets: Collection[str]) -> None:
        """Wipe what was learnt while other columns were hidden. Keep nothing of tables `with_secrets`."""
        self._hidden, self._with_secrets = digest(sorted(columns)), with_secrets
        self._execute("DELETE FROM learnt WHERE hidden NOT IN ('', ?)", self._hidden)

    def note_large(self, tables: Collection[str]) -> None:
        for name in self._large.symmetric_difference(tables):
            change = (
                "INSERT OR IGNORE INTO large VALUES (?)"
                if name in tables
                else "DELETE FROM large WHERE name = ?"
            )
            self._execute(change, name)
        self._large = set(tables)

    def falls_behind(self, stamps: Mapping[str, Stamp]) -> bool:
        """Whether what is known may still be used with tables that have these stamps now."""
        if stamps.keys() != self.stamps.keys() or time.time() - self._opened > _LONGEST_BEHIND:
            return False
        return self._tolerates(self.stamps, stamps)

    def recall(
        self, what: object, sql: str, read: Callable[[], T],
        is_failure: Callable[[T], bool] = lambda _: False,
        has_values: bool = True,
    ) -> T:  # fmt: skip
        """What `read` gave when the tables that `sql` names were as they are now. It must be plain JSON.

        A failure may pass, so it is kept only for some minutes. No value is kept before `hide` is called.
        """
        if self._database is None or (has_values and not self._hidden):
            return read()
        key, now = digest([self._variant, self._hidden, what]), time.time()
        stamps = {name: self.stamps[name] for name in self._named_in(sql)}
        entry = self._execute("SELECT stamps, saved, failed, value FROM learnt WHERE key = ?", key)
        for then, saved, failed, value in entry:
            earlier, age = json.loads(then), now - saved
            if failed and (age > _FAILURE_SECONDS or (self._renews and saved < self._opened)):
                break
            may_lag = age < _LONGEST_BEHIND and not self._renews
            if earlier == stamps or (may_lag and self._tolerates(earlier, stamps)):
                kept: T = json.loads(value)
                return kept
        found = read()
        # What may rest on a table that is behind must not pass for new.
        stamps = {name: [stamp[0], ""] if name in self.behind else stamp for name, stamp in stamps.items()}
        if stamps.keys().isdisjoint(self._with_secrets) and not _holds_a_secret(found):
            row = (key, self._hidden, json.dumps(stamps), now, is_failure(found), json.dumps(found))
            self._execute("REPLACE INTO learnt VALUES (?, ?, ?, ?, ?, ?)", *row)
        return found

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    def _tolerates(self, earlier: Mapping[str, Stamp], now: Mapping[str, Stamp]) -> bool:
        """Whether only the rows of large tables have changed. Those are then behind."""
        changed = {name for name in now if earlier.get(name) != now[name]}
        if not all(name in self._large and earlier.get(name, [""])[0] == now[name][0] for name in changed):
            return False
        self.behind |= changed
        return True

    def _named_in(self, sql: str) -> list[str]:
        likely = (name for word in set(_words(sql)) for name in self._by_word.get(word, ()))
        return [name for name in likely if mentions(sql, _bare(name), self._dialect)]

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._lock, suppress(sqlite3.Error):
            return self._database.execute(statement, values).fetchall() if self._database else []
        return []


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:20]


def _bare(table: str) -> str:
    return table.rpartition(".")[2]


def _words(text: str) -> list[str]:
    return ["", *re.findall(r"\w+", text.casefold())]


def _holds_a_secret(value: object) -> bool:
    from evolve.sources.secret_shapes import SHORTEST, find_secrets

    return any(find_secrets("\n".join(text for text in _texts(value) if len(text) >= SHORTEST)))


def _texts(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(each := waiting.pop(), str):
            yield each
        elif isinstance(each, list | tuple | dict):
            waiting += each.values() if isinstance(each, dict) else each
