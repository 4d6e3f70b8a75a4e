"""Reads a file or a folder of documents into passages."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evolve.errors import InputError
from evolve.sources import sheets
from evolve.sources.copies import cached_copy, fingerprint
from evolve.sources.encodings import decoded
from evolve.sources.masking import Masker
from evolve.sources.text.files import MARKDOWN_SUFFIXES, RICH_SUFFIXES, TEXT_SUFFIXES, files_under, suffix_of
from evolve.sources.text.passages import Passage, split_lines, split_markdown, split_plain
from evolve.sources.text.superscripts import with_superscripts_spelt

MOST_BYTES = 50_000_000
MOST_RICH_BYTES = 200_000_000
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Text:
    """One document, with its passages."""

    title: str
    body: str
    passages: list[Passage]
    plain: bool = False
    """It has no markup, so its lines may follow a pattern."""

    @cached_property
    def lines(self) -> list[str]:
        """The lines, without the invisible characters that would keep one from fitting its pattern."""
        return [line.rstrip() for line in self.body.replace("\xa0", " ").split("\n")]


def as_text(body: str, suffix: str, untitled: str) -> Text:
    body = unicodedata.normalize("NFC", "\n".join(body.removeprefix("\ufeff").splitlines()).strip("\n"))
    marked = suffix in MARKDOWN_SUFFIXES | RICH_SUFFIXES
    body = with_superscripts_spelt(body) if marked else body
    passages = (split_markdown if marked else split_lines if suffix == ".log" else split_plain)(body)
    title = next((passage.headings[0] for passage in passages if passage.headings), untitled)
    return Text(title, body, passages, plain=not marked)


def read_documents(
    path: Path, masker: Masker, only: Collection[str] = ()
) -> tuple[dict[str, Text], list[str]]:
    """Read a file or a folder. Returns each text by its relative path, and warnings about the reading.

    With suffixes in `only`, the other files are left to another reader.
    """
    root = path if path.is_dir() else path.parent
    found = files_under(path) if path.is_dir() else [path]
    found = [file for file in found if not only or suffix_of(file) in only]
    files = [file for file in found if file == path or suffix_of(file) in TEXT_SUFFIXES | RICH_SUFFIXES]
    names = {file: file.relative_to(root).as_posix() for file in files}
    rich = {file: name for file, name in names.items() if suffix_of(file) in RICH_SUFFIXES}
    size = sum(file.stat().st_size for file in files if file not in rich)
    converted, warnings = _converted(path, rich) if rich and size <= MOST_BYTES else ({}, [])
    if size + sum(len(body.encode(errors="replace")) for body in converted.values()) > MOST_BYTES:
        raise InputError(f"{path} holds more than {MOST_BYTES // 1_000_000} MB of text: give a part of it.")
    documents = {}
    for file, name in names.items():
        body = converted.get(name) if file in rich else _plain(file, name, warnings)
        if body is None:
            continue
        if (text := as_text(masker.document(_COLOUR.sub("", body)), suffix_of(file), file.stem)).passages:
            documents[name] = text
        else:
            warnings.append(f"{name} is left out: it is empty.")
    if not documents:
        raise InputError(f"{path} holds no text. {' '.join(warnings[:1])}".strip())
    return documents, [*warnings, *_left_out(set(found) - set(files)), *masker.warnings()]


def _left_out(files: set[Path]) -> list[str]:
    suffixes = Counter(file.suffix.lower() or "no suffix" for file in files)
    counts = ", ".join(f"{count} {suffix}" for suffix, count in sorted(suffixes.items()))
    return [f"Only text, Markdown, HTML, PDF and .docx are read. Left out: {counts}."] if files else []


def _plain(file: Path, name: str, warnings: list[str]) -> str | None:
    text = decoded(file)
    if text is None or "\0" in str(text):
        warnings.append(f"{name} is left out: it is not text, or holds NUL bytes.")
        return None
    if not text.encoding.startswith(("utf", "ascii")):
        warnings.append(f"{name} is read as {text.encoding}. If that is wrong, save it as UTF-8.")
    return str(text)


def _converted(path: Path, names: dict[Path, str]) -> tuple[dict[str, str], list[str]]:
    def build(draft: Path) -> list[str]:
        from evolve.sources.text.rich import as_markdown

        bodies, warnings = {}, []
        for file, name in names.items():
            try:
                if file.stat().st_size > MOST_RICH_BYTES:
                    raise InputError(f"it is larger than {MOST_RICH_BYTES // 1_000_000} MB")
                bodies[name], gap = as_markdown(file)
                warnings += [f"{name} is read in part: {gap}."] if gap else []
            except InputError as error:
                warnings.append(f"{name} is left out: {error}.")
        draft.write_text(json.dumps(bodies))
        return warnings

    # The header of a table is found by the reader of sheets.
    name = (
        f"{fingerprint(names, __file__, MOST_RICH_BYTES)}{fingerprint([], sheets.__file__, MOST_BYTES)}.texts"
    )
    copy = cached_copy("documents", path, "", name, build)
    return json.loads(copy.read()), copy.warnings
