"""Functions to explore: `evolve explore examples/library.py`."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Book:
    title: str
    author: str
    pages: int
    shelf: str


_BOOKS = [
    Book("The Salt Road", "Ines Varga", 312, "travel"),
    Book("Winter Orchard", "Ines Varga", 198, "fiction"),
    Book("A Map of Tides", "Tomas Eklund", 455, "science"),
    Book("Small Engines", "Tomas Eklund", 240, "science"),
    Book("The Paper Harbour", "Mei Okada", 367, "fiction"),
    Book("Night Ferries", "Mei Okada", 154, "travel"),
    Book("Counting Birds", "Mei Okada", 288, "science"),
]
_AUTHORS = {
    "Ines Varga": {"country": "Hungary", "birth_year": 1961},
    "Tomas Eklund": {"country": "Sweden", "birth_year": 1978},
    "Mei Okada": {"country": "Japan", "birth_year": 1984},
}
_RESERVED: list[str] = []


def titles_on_shelf(shelf: Literal["fiction", "science", "travel"]) -> list[str]:
    """The titles on a shelf."""
    return [book.title for book in _BOOKS if book.shelf == shelf]


def get_book(title: str) -> Book:
    for book in _BOOKS:
        if book.title == title:
            return book
    raise LookupError(f"no book is called {title}")


def get_author(author: str) -> dict[str, object]:
    """Where and when an author was born."""
    return _AUTHORS[author]


def books_by(author: str) -> list[Book]:
    """The books that an author wrote."""
    return [book for book in _BOOKS if book.author == author]


def reserve_book(title: str) -> str:
    """Reserve a book."""
    _RESERVED.append(get_book(title).title)
    return f"Reservation {len(_RESERVED)}: {title}"
