"""Reads a file or a folder of text into passages."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from evolve.errors import InputError
from evolve.sources.encodings import decoded
from evolve.sources.text.files import MARKDOWN_SUFFIXES, TEXT_SUFFIXES, files_under
from evolve.sources.text.passages import Passage, split_markdown, split_plain

MOST_BYTES = 50_000_000


@dataclass(frozen=True)
class Text:
    title: str
    body: str
    passages: list[Passage]


def read_documents(path: Path) -> tuple[dict[str, Text], list[str]]:
    """A file, or each in a folder, by its relative path; and warnings about what was guessed or left out."""
    root = path if path.is_dir() else path.parent
    found = files_under(path) if path.is_dir() else [path]
    files = [file for file in found if file == path or file.suffix.lower() in TEXT_SUFFIXES]
    if sum(file.stat().st_size for file in files) > MOST_BYTES:
        raise InputError(f"{path} holds more than {MOST_BYTES // 1_000_000} MB of text: give a part of it.")
    documents, warnings = {}, []
    for file in files:
        name = file.relative_to(root).as_posix()
        text = decoded(file)
        if text is None or "\0" in str(text):
            warnings.append(f"{name} is left out: it is not text, or holds NUL bytes.")
            continue
        if not text.encoding.startswith(("utf", "ascii")):
            warnings.append(f"{name} is read as {text.encoding}. If that is wrong, save it as UTF-8.")
        body = "\n".join(str(text).removeprefix("\ufeff").splitlines()).strip("\n")
        body = unicodedata.normalize("NFC", body)
        passages = split_markdown(body) if file.suffix.lower() in MARKDOWN_SUFFIXES else split_plain(body)
        if passages:
            title = next((passage.headings[0] for passage in passages if passage.headings), file.stem)
            documents[name] = Text(title, body, passages)
        else:
            warnings.append(f"{name} is left out: it is empty.")
    if not documents:
        raise InputError(f"{path} holds no text. {' '.join(warnings[:1])}".strip())
    if others := Counter(file.suffix.lower() or "no suffix" for file in set(found) - set(files)):
        counts = ", ".join(f"{count} {suffix}" for suffix, count in sorted(others.items()))
        warnings.append(f"Only plain text and Markdown are read. Left out: {counts}.")
    return documents, warnings
