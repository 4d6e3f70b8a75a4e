"""Brings a store's files, as an earlier release left them, to today's defaults."""

import logging
from pathlib import Path

from toolstore.database import Database
from toolstore.private import close_to_everyone

_BESIDE = ("-wal", "-shm", "-journal", ".lock", ".models", ".retrievers", ".uploads")

log = logging.getLogger(__name__)


def secure(path: Path, database: Database) -> None:
    """Make the store one file that not everyone can read. Call it only for what is known to be a store."""
    if close_to_everyone(path):
        log.warning("Everyone could read the store %s, so it is now private. To share it: chmod 640.", path)
    for store in {path, path.resolve()}:
        for ending in _BESIDE:
            close_to_everyone(Path(f"{store}{ending}"))
    database.leave_write_ahead_log()
