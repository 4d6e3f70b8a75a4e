"""Tells whether a source has changed since it was read, for far less than reading it again would cost."""

import os
import time
from contextlib import suppress
from pathlib import Path

from evolve.errors import InputError
from evolve.sources import graph, servers, sheets
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.protocol import Declaration
from evolve.sources.opening import path_of
from evolve.sources.protocol import QueryError, Source
from evolve.sources.text.files import RICH_SUFFIXES, TEXT_SUFFIXES, files_under, suffix_of

_READ_IN_FOLDERS = sheets.SUFFIXES | graph.SUFFIXES | TEXT_SUFFIXES | RICH_SUFFIXES
_DAY = 86_400
_STATISTICS_SECONDS = 12
"""PostgreSQL may take 10 to count a write."""


class Watch:
    """Watches a file, a folder, a database on a server or a site. Make it before the source is read."""

    def __init__(self, address: str) -> None:
        self._path = path_of(address)
        self._database: DatabaseSource | None = None
        self._writes: object = None
        self._unexplained: tuple[object, float] | None = None
        self._file = self._path and _inode(self._path)
        self.state: object = self._now()
        """Equal for two readings that saw the same data."""

    def follow(self, source: Source) -> None:
        """Call it once the source is open, and before its survey."""
        if isinstance(source, DatabaseSource) and source.kind == "database":
            self._database = source
            if not self._path:
                self._writes = servers.writes(source)
                self.state = _shape(source.whole[1]), servers.contents(source)

    def has_changed(self) -> bool:
        if self._path or not self._database:
            return self._now() != self.state
        try:
            if (writes := servers.writes(self._database)) and writes == self._writes:
                return False
            if (self._shape_now(), servers.contents(self._database)) != self.state:
                return True
        except (InputError, QueryError):  # Opening it again says what is wrong.
            return True
        # It was another database that was written to, unless a large table's statistics are yet to come.
        seen, since = self._unexplained or (writes, time.monotonic())
        if time.monotonic() - since < _STATISTICS_SECONDS:
            self._unexplained = seen, since
        else:
            self._writes, self._unexplained = seen, None
        return False

    def has_same_tables(self) -> bool:
        """Whether this is a database whose open engine still serves, since at most its rows have changed."""
        if not self._database or self._file != (self._path and _inode(self._path)):
            return False
        try:
            return self._shape_now() == _shape(self._database.whole[1])
        except (InputError, QueryError):
            return False

    def _now(self) -> object:
        # A site is crawled once a day.
        return _file_marks(self._path) if self._path else time.time() // _DAY

    def _shape_now(self) -> object:
        assert self._database
        return _shape([Declaration(**table) for table in self._database.whole[0].listing()])


def _shape(catalog: list[Declaration]) -> object:
    return [table.model_dump(exclude={"estimated_rows"}) for table in catalog]


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None


def _file_marks(path: Path) -> list[tuple[object, ...]]:
    """What the file system says of a file, or of the files that are read in a folder.

    No file is opened, since closing a SQLite file drops the locks that this process holds on it.
    """
    # A folder may also hold the store, which changes with every answer.
    inside = (file for file in files_under(path) if suffix_of(file) in _READ_IN_FOLDERS)
    marks: list[tuple[object, ...]] = []
    for file in inside if os.path.isdir(path) else [path]:  # noqa: PTH112 (never raises)
        with suppress(OSError):
            facts = file.stat()
            marks.append((file, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns))
    # SQLite and DuckDB commit to a log beside the file. A reader may leave an empty one.
    for log in (Path(f"{path}-wal"), Path(f"{path}.wal")):
        with suppress(OSError):
            if (facts := log.stat()).st_size:
                marks.append((log, facts.st_size, facts.st_mtime_ns))
    return marks
