"""What `data.sql` reads of text: a table for each pattern of a log's lines, and those of documents."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from evolve.sources import sheets
from evolve.sources.copies import cached_copy, fingerprint
from evolve.sources.database import DatabaseSource
from evolve.sources.projection import Projected, open_tables, unused, write_tables
from evolve.sources.protocol import Cell, Pattern
from evolve.sources.sheets.dates import are_of_one_place, parse_date
from evolve.sources.text.documents import Text
from evolve.sources.text.patterns import find_patterns, parsed
from evolve.sources.text.tables import Found, typed_tables

_OFFSET = re.compile(r"(\d{4}-\d\d-\d\d[T ][\d:.]+)[-+]\d\d:\d\d")


def patterns_of(texts: Mapping[str, Text]) -> list[Pattern]:
    """Files that differ only by a number, such as rotated logs, are mined together."""
    families: dict[str, list[str]] = {}
    for name, text in texts.items():
        if text.plain:
            families.setdefault(
                re.sub(r"[\W\d_]+", "_", Path(name).name.partition(".")[0]).strip("_"), []
            ).append(name)
    patterns: list[Pattern] = []
    for family, names in families.items():
        for pattern in find_patterns([line for name in names for line in texts[name].lines]):
            wanted = f"{family}_{pattern.name}" if len(families) > 1 and family else pattern.name
            pattern.name, pattern.documents = unused(wanted.lower(), [each.name for each in patterns]), names
            patterns.append(pattern)
    return patterns


def _on_their_own_clock(rows: Callable[[], Iterator[Sequence[Cell]]]) -> Iterator[Sequence[Cell]]:
    """Times of one place lose their offset, since SQLite would count their days in UTC."""
    zoned = [at for at, cell in enumerate(next(rows(), ())) if _OFFSET.fullmatch(str(cell))]
    local = {
        at
        for at in zoned
        if are_of_one_place(filter(None, map(parse_date, {str(row[at]) for row in rows()})))
    }
    for row in rows():
        yield [_OFFSET.sub(r"\1", str(c)) if at in local else c for at, c in enumerate(row)] if local else row


def tables_of(
    name: str, location: str, texts: Mapping[str, Text], patterns: list[Pattern], found: list[Found]
) -> tuple[DatabaseSource, list[str]]:
    """The tables, and warnings about the lines that are in none and about what was guessed."""
    documents = list(dict.fromkeys(document for pattern in patterns for document in pattern.documents))

    def table(pattern: Pattern) -> Projected:
        def rows() -> Iterator[Sequence[Cell]]:
            return (row for each in pattern.documents for _, row in parsed(pattern, texts[each].lines))

        return Projected(pattern.name, pattern.fields, _on_their_own_clock(rows))

    def build(draft: Path) -> list[str]:
        warnings: list[str] = []
        typed = typed_tables(found, [each.name for each in patterns], warnings) if found else ()
        write_tables(draft, chain(map(table, patterns), typed))
        for document in documents:
            first, lines = (
                next(each for each in patterns if document in each.documents),
                texts[document].lines,
            )
            fits = re.compile(first.expression).match
            if odd := [n for n, line in enumerate(lines, 1) if line.strip() and not fits(line)]:
                warnings.append(
                    f"{len(odd):,} lines of {document}, such as line {odd[0]}, do not fit the pattern of "
                    f"{first.name}. They can be searched, but are in no table."
                )
        return warnings

    digest = hashlib.sha256(fingerprint([], __file__, 1 << 20).encode())
    digest.update(f"{fingerprint([], sheets.__file__, 1 << 20)}{found}".encode(errors="replace"))
    for document in documents:
        digest.update(f"{document}\0{texts[document].body}\0".encode(errors="replace"))
    copy = cached_copy("logs", location, "", f"{digest.hexdigest()[:16]}.sqlite", build)
    return open_tables(name, location, copy), copy.warnings
