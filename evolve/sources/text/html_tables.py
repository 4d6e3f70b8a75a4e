"""The tables of an HTML page, with their merged cells."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

from bs4 import BeautifulSoup, Tag

from evolve.errors import InputError
from evolve.sources.sheets.grid import Area
from evolve.sources.sheets.limits import LIMITS
from evolve.sources.text.spanned import Spanned, markdown_table

_MOST_CELLS = 2_000_000
_DEPTH = {"thead": 1, "tbody": 1, "tfoot": 1, "tr": 2, "td": 3, "th": 3}


class ParsedPage(BeautifulSoup):
    """HTML lets the ends of rows and cells be left out. Python's parser would put each inside the last."""

    def __init__(self, markup: Any, features: str = "html.parser", **options: Any) -> None:
        super().__init__(markup, features, **options)

    def handle_starttag(self, name: str, *args: Any, **options: Any) -> Tag | None:
        if depth := _DEPTH.get(name):
            inside = takewhile(lambda tag: tag.name != "table", reversed(self.tagStack))
            for ended in [tag.name for tag in inside if _DEPTH.get(tag.name, 0) >= depth]:
                self.handle_endtag(ended)
        return super().handle_starttag(name, *args, **options)


def table_text(table: Tag, text_of: Callable[[Tag], str]) -> str:
    """The table as Markdown. One that only lays out the page gives its cells as paragraphs."""
    rows: list[list[Tag]] = []
    groups: list[int] = []
    for row in table.find_all("tr"):
        if next(each for each in row.parents if each.name == "table") is table:
            rows.append(_cells(row))
            groups.append(id(row.parent))
    caption = [text_of(each) for each in table.find_all("caption", recursive=False)]
    is_layout = table.get("role") == "presentation" or table.find(["table", "h1", "h2"])
    if is_layout or len(rows) < 2 or max(map(len, rows)) < 2:
        return "\n\n".join([*caption, *(text_of(cell) for row in rows for cell in row)])
    heads = [all(cell.name == "th" or not cell.get_text(strip=True) for cell in row) for row in rows]
    header_rows = [*heads, False].index(False) if not all(heads) else 1
    cells = _placed(rows, groups)
    spanned = [Spanned(text_of(cell), area) for cell, area in cells]
    return "\n\n".join([*caption, markdown_table(spanned, header_rows)])


def _cells(row: Tag) -> list[Tag]:
    """A form or a font may stand between a row and its cells."""
    children = (
        child for child in row.children if isinstance(child, Tag) and child.name not in ("table", "tr")
    )
    return [cell for child in children for cell in ([child] if child.name in ("td", "th") else _cells(child))]


def _placed(rows: list[list[Tag]], groups: list[int]) -> list[tuple[Tag, Area]]:
    """Each cell takes the first place that no cell above reaches. None reaches past its group of rows."""
    placed, taken_until = [], dict[int, int]()
    ends = {group: at + 1 for at, group in enumerate(groups)}
    for top, row in enumerate(rows):
        left, end = 0, ends[groups[top]]
        for cell in row:
            while taken_until.get(left, 0) > top:
                left += 1
            bottom, right = (
                min(end, top + (_span(cell, "rowspan") or end)),
                left + (_span(cell, "colspan") or 1),
            )
            if right > LIMITS["columns"] or right * len(rows) > _MOST_CELLS:
                raise InputError(f"a table has over {LIMITS['columns']:,} columns or {_MOST_CELLS:,} cells")
            placed.append((cell, Area(top, left, bottom, right)))
            taken_until |= dict.fromkeys(range(left, right), bottom)
            left = right
    # People write colspan="100" for a cell that is to reach the last column.
    width = max(area.left for _, area in placed) + 1
    return [(cell, area._replace(right=min(area.right, width))) for cell, area in placed]


def _span(cell: Tag, name: str) -> int:
    text = str(cell.get(name, "")).strip()
    return min(int(text), 1000 if name == "colspan" else 65534) if text.isdecimal() and len(text) < 9 else 1
