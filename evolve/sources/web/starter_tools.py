"""The tools that every site starts with. They run in the sandbox, like any other."""

import json
from typing import Any


def _rows(page: Any) -> list[tuple[str, ...]]:
    """Forms and links come first, as a long text is cut short when it is shown."""
    forms = [
        (form["method"], form["url"], form["button"], json.dumps(form["fields"], ensure_ascii=False))
        for form in page["forms"]
    ]
    links = [("link", url, words, "") for url, words in page["links"].items()]
    title, _, text = page["text"].partition("\n")
    body = [("text", page["url"], text.strip(), "")] if text.strip() else []
    return [("title", page["url"], title.lstrip("# "), ""), *forms, *links[:25], *body, *links[25:]]


def browse(data: Any, url: str = "/", fields: Any = None) -> list[tuple[str, ...]]:
    """Open a page, or send a get form. Each row is a title, a form, a link or text, with its address."""
    return _rows(data.get(url, fields))


def submit(data: Any, url: str, fields: Any) -> list[tuple[str, ...]]:
    """Send a post form, with a dictionary of one value for each field. Gives the page that follows."""
    return _rows(data.post(url, fields))
