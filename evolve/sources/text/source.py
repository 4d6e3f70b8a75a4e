"""A source that answers `data.search`, `data.read` and `data.documents`, and `data.sql` of its tables."""

import copy
import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evolve.sources.copies import cached_copy
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.results import Limits
from evolve.sources.methods import dispatch
from evolve.sources.protocol import Answer, Cell, Document, QueryError, Survey
from evolve.sources.sheets.comments import unit_of
from evolve.sources.text.documents import Text
from evolve.sources.text.logs import patterns_of, tables_of
from evolve.sources.text.prose import count_words
from evolve.sources.text.tables import find_tables
from toolstore.embedding import Embedder, Vectors

if TYPE_CHECKING:
    from evolve.sources.text.search import Index

_USAGE = "use data.search(query, limit=3), data.read(document, passage=None) or data.documents()"
_MOST_RESULTS = 1000
_LINES_A_CALL = 10_000
MOST_EMBEDDED = 20_000


class TextSource:
    """Documents, split into passages that can be searched. Their tables and logs can be queried."""

    def __init__(self, name: str, location: str, texts: Mapping[str, Text], warnings: Sequence[str]) -> None:
        self.name = name
        self.location = location
        self.embedder: Embedder | None = None
        """Without one, the search is by words alone."""
        self._texts, self._warnings = texts, list(warnings)
        self._passages = [
            (document, number, passage)
            for document, text in texts.items()
            for number, passage in enumerate(text.passages, 1)
        ]
        self._searching = threading.Lock()  # A stemmer may not be shared between threads.
        self._patterns = patterns_of(texts)
        self.tables: DatabaseSource | None = None
        found = find_tables(texts)
        if self._patterns or found:
            self.tables, unfit = tables_of(name, location, texts, self._patterns, found)
            self._warnings += unfit
        regular = {document for pattern in self._patterns for document in pattern.documents}
        self._prose = [
            place for place, (document, *_) in enumerate(self._passages) if document not in regular
        ]
        if len(self._prose) > MOST_EMBEDDED:
            self._warnings.append(f"With over {MOST_EMBEDDED:,} passages, the search is by words alone.")

    def with_tables(self, tables: DatabaseSource) -> "TextSource":
        """The same documents, with their tables as notes show them. It closes with this source."""
        if tables is self.tables:
            return self
        seen = copy.copy(self)
        seen.tables = tables
        vars(seen).pop("_survey", None)
        return seen

    def survey(self) -> Survey:
        return self._survey

    def prose(self) -> dict[str, Text]:
        """Its documents by name, without the logs."""
        logs = {document for pattern in self._patterns for document in pattern.documents}
        return {name: text for name, text in self._texts.items() if name not in logs}

    def answer(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Answer:
        if method == "sql" and self.tables:
            return self.tables.answer(method, args, kwargs)
        methods: dict[str, Callable[..., Answer]] = {
            "search": self._search,
            "read": self._read,
            "lines": self._lines,
            "documents": self._documents,
        }
        return dispatch(methods, _USAGE, method, args, kwargs)

    def acts(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> bool:
        return False

    def values(self, table: str, column: str, limit: int) -> list[Cell]:
        if not self.tables:
            raise QueryError(f"no such column: {table}.{column}")
        return self.tables.values(table, column, limit)

    def close(self) -> None:
        if self.tables:
            self.tables.close()

    @cached_property
    def _survey(self) -> Survey:
        documents = [
            Document(name=name, title=text.title, passages=len(text.passages), words=count_words(text.body))
            for name, text in self._texts.items()
        ]
        survey = Survey(kind="text", documents=documents, patterns=self._patterns, warnings=self._warnings)
        if self.tables:
            parsed = self.tables.survey()
            survey.dialect, survey.tables, survey.stale = parsed.dialect, parsed.tables, parsed.stale
            logs = {pattern.name for pattern in self._patterns}
            survey.joins = [join for join in parsed.joins if logs.isdisjoint([join.table, join.target_table])]
            for table in survey.tables:
                for column in table.columns:
                    comment = self.tables.views.tables[table.name].comments.get(column.name, "")
                    column.description = column.description or comment
                    column.unit = column.unit or unit_of(comment)
        return survey

    @cached_property
    def _headed(self) -> list[str]:
        return [
            "\n".join([*dict.fromkeys([self._texts[document].title, *passage.headings]), passage.text])
            for document, _, passage in self._passages
        ]

    @cached_property
    def _index(self) -> "Index":
        from evolve.sources.text.search import Index

        return Index(self._headed)

    @cached_property
    def _vectors(self) -> Vectors | None:
        """The embeddings of the prose. A log's passages are many and mean little, so they get none."""
        if not (embedder := self.embedder) or not 0 < len(self._prose) <= MOST_EMBEDDED:
            return None
        texts = [self._headed[place] for place in self._prose]

        def build(draft: Path) -> list[str]:
            np.save(draft, embedder.embed(texts))
            return []

        digest = hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:16]
        copy = cached_copy("passages", self.location, embedder.name, f"{digest}.npy", build)
        vectors: Vectors = np.load(copy.path)
        return vectors

    def _nearness(self, query: str) -> Vectors | None:
        if not self.embedder or self._vectors is None:
            return None
        nearness = np.zeros(len(self._passages), np.float32)
        nearness[self._prose] = self._vectors @ self.embedder.embed([query])[0]
        return nearness

    def _search(self, query: object, limit: object = 3) -> Answer:
        if not isinstance(query, str | int | float):
            raise QueryError(f"the query must be a string; {_USAGE}")
        if not isinstance(limit, int) or not 1 <= limit <= _MOST_RESULTS:
            raise QueryError(f"limit must be a whole number from 1 to {_MOST_RESULTS:,}")
        with self._searching:
            best = self._index.best(str(query), limit, self._nearness(str(query)))
        found = [self._passages[place] for place in best]
        rows = [[passage.text, document, number] for document, number, passage in found]
        return Answer(rows, ("text", "document", "passage"), tuple((d, n, p.text) for d, n, p in found))

    def _read(self, document: object, passage: object = None) -> Answer:
        name = self._named(str(document))
        text = self._texts[name]
        if passage is None:
            if len(text.body.encode()) > Limits.bytes:
                raise QueryError(f"{name} is larger than {Limits.bytes:,} bytes: read one passage at a time")
            return Answer(
                text.body, passages=tuple((name, n, p.text) for n, p in enumerate(text.passages, 1))
            )
        if not isinstance(passage, int) or not 1 <= passage <= len(text.passages):
            raise QueryError(f"the passages of {name} are numbered from 1 to {len(text.passages)}")
        read = text.passages[passage - 1].text
        return Answer(read, passages=((name, passage, read),))

    def _lines(self, document: object, start: object = 0) -> Answer:
        if not isinstance(start, int) or start < 0:
            raise QueryError("start must be the number of lines to skip")
        lines, size = self._texts[self._named(str(document))].lines[start : start + _LINES_A_CALL], 0
        for count, line in enumerate(lines):
            size += len(line.encode(errors="replace"))
            if count and size > Limits.bytes / 4:
                return Answer(lines[:count])
        return Answer(lines)

    def _documents(self) -> Answer:
        rows = [[name, text.title, len(text.passages)] for name, text in self._texts.items()]
        return Answer(rows, ("document", "title", "passages"))

    def _named(self, wanted: str) -> str:
        """A document's name, given that, or a title or a bare file name that no other has."""
        if wanted in self._texts:
            return wanted
        matches = [
            name
            for name, text in self._texts.items()
            if wanted.casefold() in map(str.casefold, (name, Path(name).name, Path(name).stem, text.title))
        ]
        if len(matches) == 1:
            return matches[0]
        nearest = matches[:3] or get_close_matches(wanted[:200], self._texts)
        hint = f"nearest: {', '.join(nearest)}" if nearest else "data.documents() lists them"
        raise QueryError(f"no single document is called {wanted[:80]!r} ({hint})")
