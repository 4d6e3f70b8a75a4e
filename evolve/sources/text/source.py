"""A source that answers `data.search`, `data.read` and `data.documents`."""

import inspect
import threading
from collections.abc import Callable
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evolve.sources.engines.results import Limits
from evolve.sources.protocol import Answer, Cell, Document, QueryError, Survey
from evolve.sources.text.documents import read_documents
from evolve.sources.text.prose import count_words

if TYPE_CHECKING:
    from evolve.sources.text.search import Index

_USAGE = "use data.search(query, limit=3), data.read(document, passage=None) or data.documents()"
_MOST_RESULTS = 1000


class TextSource:
    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.location = str(path)
        self._texts, self._warnings = read_documents(path)
        self._passages = [
            (document, number, passage)
            for document, text in self._texts.items()
            for number, passage in enumerate(text.passages, 1)
        ]
        self._searching = threading.Lock()  # A stemmer may not be shared between threads.

    def survey(self) -> Survey:
        return self._survey

    def answer(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Answer:
        methods: dict[str, Callable[..., Answer]] = {
            "search": self._search,
            "read": self._read,
            "documents": self._documents,
        }
        if method not in methods:
            raise QueryError(f"this source has no data.{method}; {_USAGE}")
        try:
            inspect.signature(methods[method]).bind(*args, **kwargs)
        except TypeError as error:
            raise QueryError(f"{error}; {_USAGE}") from None
        return methods[method](*args, **kwargs)

    def values(self, table: str, column: str, limit: int) -> list[Cell]:
        raise QueryError(f"no such column: {table}.{column}")

    def close(self) -> None:
        """Nothing is held open."""

    @cached_property
    def _survey(self) -> Survey:
        documents = [
            Document(name=name, title=text.title, passages=len(text.passages), words=count_words(text.body))
            for name, text in self._texts.items()
        ]
        return Survey(kind="text", documents=documents, warnings=self._warnings)

    @cached_property
    def _index(self) -> "Index":
        from evolve.sources.text.search import Index

        return Index(
            [
                "\n".join([*dict.fromkeys([self._texts[document].title, *passage.headings]), passage.text])
                for document, _, passage in self._passages
            ]
        )

    def _search(self, query: object, limit: object = 3) -> Answer:
        if not isinstance(query, str | int | float):
            raise QueryError(f"the query must be a string; {_USAGE}")
        if not isinstance(limit, int) or not 1 <= limit <= _MOST_RESULTS:
            raise QueryError(f"limit must be a whole number from 1 to {_MOST_RESULTS:,}")
        with self._searching:
            found = [self._passages[place] for place in self._index.best(str(query), limit)]
        rows = [[passage.text, document, number] for document, number, passage in found]
        return Answer(rows, ("text", "document", "passage"))

    def _read(self, document: object, passage: object = None) -> Answer:
        name = self._named(str(document))
        text = self._texts[name]
        if passage is None:
            if len(text.body.encode()) > Limits.bytes:
                raise QueryError(f"{name} is larger than {Limits.bytes:,} bytes: read one passage at a time")
            return Answer(text.body)
        if not isinstance(passage, int) or not 1 <= passage <= len(text.passages):
            raise QueryError(f"the passages of {name} are numbered from 1 to {len(text.passages)}")
        return Answer(text.passages[passage - 1].text)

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
