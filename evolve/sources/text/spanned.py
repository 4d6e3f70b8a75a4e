"""Writes a table whose cells may be merged as a Markdown table, in which every row stands alone."""

from typing import NamedTuple

from evolve.sources.sheets.grid import Area, Grid
from evolve.sources.sheets.headers import find_header, headings
from evolve.sources.text.cells import plain_cell


class Spanned(NamedTuple):
    """A cell, and the rows and columns that it covers."""

    text: str
    area: Area


def markdown_table(cells: list[Spanned], header_rows: int = 0) -> str:
    """A merged cell is repeated wherever it reaches. Without `header_rows`, it finds the header itself."""
    height, width = max(cell.area.top for cell in cells) + 1, max(cell.area.right for cell in cells)
    rows, once = ([[""] * width for _ in range(height)] for _ in range(2))
    banners = {}
    for text, (top, left, bottom, right) in cells:
        once[top][left] = text = " ".join(text.split())
        if right - left == width:
            banners[top] = text
        for row in rows[top:bottom]:
            row[left:right] = [text] * (right - left)
    used = [at for at, row in enumerate(rows) if any(row) and at not in banners]
    if not used:
        return "\n\n".join(banners.values())
    merges = [area for _, area in cells if area.bottom - area.top > 1 or area.right - area.left > 1]
    header = [at for at in used[:-1] if at < header_rows] or _header(once, used, merges)
    body = [at for at in used if not header or at > header[-1]]
    above = [at for at in range((header or body)[0]) if any(once[at])]
    lines = [headings(_grid(once, merges, width), header), *(rows[at] for at in body)]
    # A row that spans the whole table names the group of rows under it.
    if groups := {at: text for at, text in banners.items() if text and at not in above and at < used[-1]}:
        lines[0].append("Section" if header else "")
        group = ""
        for at in range(height):
            group = groups.get(at, group)
            rows[at].append(group)
    lines.insert(1, ["---"] * len(lines[0]))
    table = "\n".join("| " + " | ".join(text.replace("|", "\\|") for text in line) + " |" for line in lines)
    below = [text for at, text in banners.items() if at > used[-1]]
    return "\n\n".join([*(" ".join(filter(None, once[at])) for at in above), table, *below])


def _header(rows: list[list[str]], used: list[int], merges: list[Area]) -> list[int]:
    grid = _grid([list(map(plain_cell, row)) for row in rows[: used[:200][-1] + 1]], merges, len(rows[0]))
    if not (used := [at for at in used[:200] if grid.rows[at]]):
        return []
    start, end = find_header(grid, used)
    return used[start:end]


def _grid(rows: list[list[str]], merges: list[Area], width: int) -> Grid:
    grid = Grid(width=width, merges=merges)
    for row in rows:
        grid.append(row)
    return grid
