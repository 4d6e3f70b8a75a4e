"""Which files of a folder are documents."""

import os
import re
from pathlib import Path

MARKDOWN_SUFFIXES = frozenset({".md", ".markdown"})
RICH_SUFFIXES = frozenset({".html", ".htm", ".xhtml", ".pdf", ".docx"})
TEXT_SUFFIXES = MARKDOWN_SUFFIXES | {".txt", ".text", ".log"}


def suffix_of(file: Path) -> str:
    """The file's suffix in lower case. A rotated log, such as `app.log.2`, is a log."""
    return ".log" if re.search(r"(?i)\.log\.[\d_-]+$", file.name) else file.suffix.lower()


def files_under(folder: Path) -> list[Path]:
    """Regular files at any depth, apart from hidden ones and an editor's lock files."""
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
    return sorted(file for file in files if file.is_file())
