"""Tells whether a source has changed since it was read, for far less than reading it again would cost."""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from evolve.errors import InputError
from evolve.sources import engines, graph, servers, sheets, survey
from evolve.sources.copies import cached_copy, fingerprint
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.protocol import Declaration, tables_under
from evolve.sources.memory import Stamp, digest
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
        self._writes = ""
        self._unexplained: tuple[str, float] | None = None
        self.state: object = self._now()
        """Equal for two readings that saw the same data."""

    def follow(self, source: Source, renew: bool = False) -> None:
        """Call it once the source is open, and before its survey. It opens a database's memory."""
        if not isinstance(source, DatabaseSource):
            return
        engine, catalog = source.whole
        with suppress(InputError):  # With no cache to write to, it is only surveyed each time.
            copy = cached_copy("surveys", source.location, "", "learnt.sqlite", _make_empty)
            engine.hold(copy)
            variant = _code(), engine.file, servers.identity(source)
            engine.memory.open(copy.path, variant, engine.dialect, renew or source.kind == "workbook")
        if self._path:
            engine.memory.stamp(
                _stamps(catalog, dict.fromkeys((t.name for t in catalog), digest(self.state)))
            )
            return
        self._database, self._writes = source, _writes(engine.state, catalog)
        # No table is hashed again while nothing at all has been written to the server.
        engine.memory.stamp({"server": ["", self._writes or str(time.time())]})
        hashes = engine.memory.recall(
            "hashes", "server", lambda: servers.hashes(engine, catalog), has_values=False
        )
        self.state = stamps = _stamps(catalog, hashes)
        engine.memory.stamp(stamps)

    def has_changed(self) -> bool:
        """New rows in a server's large tables do not count. They leave its memory of those behind."""
        if not self._database:
            return self._now() != self.state
        engine = self._database.whole[0]
        try:
            if self._writes and engine.writes() == self._writes:
                return False
            catalog = [Declaration(**table) for table in engine.listing()]
            stamps = _stamps(catalog, servers.hashes(engine, catalog))
            if stamps != self.state and not engine.memory.falls_behind(stamps):
                return True
        except (InputError, QueryError):  # Opening it again says what is wrong.
            return True
        writes = _writes(engine.state, catalog)
        # It was another database that was written to, unless a large table's statistics are yet to come.
        seen, since = self._unexplained or (writes, time.monotonic())
        if time.monotonic() - since < _STATISTICS_SECONDS:
            self._unexplained = seen, since
        else:
            self._writes, self._unexplained = seen, None
        return False

    def _now(self) -> object:
        # A site is crawled once a day.
        return _file_marks(self._path) if self._path else time.time() // _DAY


def _stamps(catalog: list[Declaration], known: dict[str, str]) -> dict[str, Stamp]:
    """A view's rows change with the tables that it reads, and may change with the date."""
    rows = {table.name: known.get(table.name, table.writes) for table in catalog}
    shapes = {table.name: digest(table.as_declared()) for table in catalog}
    stamps = {name: [shapes[name], rows[name]] for name in rows}
    for view in (table for table in catalog if table.view):
        read = sorted(tables_under(view, catalog) or rows)
        stamps[view.name][1] = digest([time.time() // _DAY, *((shapes[name], rows[name]) for name in read)])
    return stamps


def _writes(state: dict[str, str], catalog: list[Declaration]) -> str:
    """Nothing, if a table's rows are on another server."""
    return "" if any(each.definition == "" and not each.view for each in catalog) else state["writes"]


@cache
def _code() -> list[str]:
    """Another version of Evolve may survey in another way."""
    return [fingerprint([], str(module.__file__), 1 << 20) for module in (servers, survey, engines)]


def _make_empty(draft: Path) -> list[str]:
    draft.touch()
    return []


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
