"""Tells whether a source has changed since it was read, for far less than reading it again would cost."""

import os
from contextlib import suppress
from pathlib import Path

from evolve.sources import graph, sheets
from evolve.sources.text.files import RICH_SUFFIXES, TEXT_SUFFIXES, files_under, suffix_of

_READ_IN_FOLDERS = sheets.SUFFIXES | graph.SUFFIXES | TEXT_SUFFIXES | RICH_SUFFIXES


def file_marks(path: Path) -> list[tuple[object, ...]]:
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
