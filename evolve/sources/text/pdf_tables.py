"""Finds the tables of a PDF: by their rules, with pdfplumber, or else by how their text lines up."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter
from statistics import median
from typing import NamedTuple

from pdfplumber.page import Page
from pdfplumber.utils.clustering import cluster_objects

from evolve.sources.sheets.grid import Area
from evolve.sources.text.cells import plain_cell
from evolve.sources.text.spanned import Spanned, markdown_table

_NUMBER = re.compile(r"[^\w\s]{0,2} ?\d[\d.,:/ -]*[^\w\s]{0,2}")
_MARKER = re.compile(r"\W|\(?(?:\d+(?:\.\d+)*|[a-z]|[ivx]+)[.)]|\(cid:\d+\)|\[\d+\]|<sup>.*</sup>")
_LEADER = re.compile(r"(?:\. ?){6}\s*\d+$")
_SLACK = 4
_LEAST_UNRULED_ROWS = 3


class Box(NamedTuple):
    """In points from the page's top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom


@dataclass(eq=False, slots=True)
class Phrase:
    """A run of text on one line, with no wide gap and no rule in it."""

    text: str
    box: Box
    size: float

    @property
    def middle(self) -> tuple[float, float]:
        return (self.box.left + self.box.right) / 2, (self.box.top + self.box.bottom) / 2


@dataclass
class Piece:
    """A cell whose columns are yet to be found."""

    text: str
    left: float
    right: float
    rows: int = 1

    def overlaps(self, other: "Piece") -> bool:
        return self.left < other.right and other.left < self.right


@dataclass(eq=False)
class Table:
    """Rows that may be a table, or the part of one that is on a page."""

    rows: list[list[Piece]]
    phrases: list[Phrase]
    ruled: bool = False
    columns: list[Piece] = field(init=False)

    def __post_init__(self) -> None:
        self.columns = _columns(self.rows)

    def take_over(self, later: "Table") -> bool:
        """Add the rows at the top of the next page, unless they have other columns or another header."""
        repeated = 0
        for own, other in zip(self.rows[:3], later.rows, strict=False):
            if _texts(own) != _texts(other):
                break
            repeated += 1
        places = [_nearest(column, self.columns) for column in later.columns]
        aligned = len({each[0] for each in places if len(each) == 1}) == len(places)
        has_numbers = [any(map(_is_number, _texts(row))) for row in (self.rows[-1], later.rows[0])]
        if not aligned or not (repeated or has_numbers[1] or not has_numbers[0]):
            return False
        if not repeated and (self.ruled != later.ruled or (self.ruled and len(places) != len(self.columns))):
            return False
        self.rows += later.rows[repeated:]
        self.phrases += later.phrases
        return True

    def is_real(self) -> bool:
        """Lists, tables of contents and text that is set in columns line up too."""
        columns = _columns(self.rows)
        if len(columns) < 2 or len(self.rows) < 2:
            return False
        if self.ruled:
            return True
        held = [[p.text for row in self.rows for p in row if p.overlaps(column)] for column in columns]
        if all(map(_MARKER.fullmatch, held[0])) and len(columns) == 2:
            return False
        if any(_LEADER.search(piece.text) for row in self.rows for piece in row):
            return False
        numeric = any(sum(map(_is_number, texts)) * 2 >= len(texts) for texts in held[1:])
        # The wide spaces of justified text fall anywhere.
        if not numeric and any(len(_reach(piece, columns)) > 1 for row in self.rows[1:] for piece in row):
            return False
        short = any(median(len(text.encode()) for text in texts) <= 20 for texts in held)
        full = sum(len(row) > 1 for row in self.rows)
        return short and full >= _LEAST_UNRULED_ROWS - (numeric and len(columns) > 2)

    def markdown(self) -> str:
        columns, cells = _columns(self.rows), dict[tuple[int, int], Spanned]()
        for top, row in enumerate(self.rows):
            for piece in row:
                reach = _reach(piece, columns)
                # Without rules, only a heading is taken to span columns. Other text has just run over.
                right = reach[-1] if self.ruled or not top else reach[0]
                before = cells[top, reach[0]].text if (top, reach[0]) in cells else ""
                area = Area(top, reach[0], top + piece.rows, right + 1)
                cells[top, reach[0]] = Spanned(f"{before} {piece.text}", area)
        heads = [cell for cell in cells.values() if not cell.area.top]
        if not self.ruled and any(area.right - area.left > 1 for _, area in heads):
            # Beside the name of a group, a heading with nothing under it takes both rows.
            for text, area in heads:
                if all((1, column) not in cells for column in range(area.left, area.right)):
                    cells[0, area.left] = Spanned(text, area._replace(bottom=2))
        return markdown_table(list(cells.values()))


def ruled_cells(page: Page) -> list[list[Box]]:
    """The cells of each table whose rules close it on all sides."""
    found = []
    for table in page.find_tables():
        left, top, right, bottom = table.bbox
        # Where rules run on past the closed cells, the table has more than those.
        is_open = any(
            edge["x0"] <= right + 1
            and edge["x1"] >= left - 1
            and edge["top"] <= bottom + 1
            and edge["bottom"] >= top - 1
            and max(left - edge["x0"], edge["x1"] - right, top - edge["top"], edge["bottom"] - bottom)
            > 2 * _SLACK
            for edge in page.edges
        )
        if not is_open and len(table.columns) > 1:
            found.append([Box(*cell) for cell in table.cells])
    return found


def page_tables(phrases: list[Phrase], grids: list[list[Box]], prose: set[Phrase]) -> list[Table]:
    """The tables of one page. The phrases of `prose` are in a table only if rules enclose them."""
    tables = [table for cells in grids if (table := _ruled(cells, phrases))]
    taken = prose.union(*(table.phrases for table in tables))
    runs: list[list[list[Phrase]]] = [[]]
    for line in _lines([phrase for phrase in phrases if phrase not in taken]):
        if not _goes_on(runs[-1], line):
            runs.append([])
        if runs[-1] or len(line) > 1:
            runs[-1].append(line)
    return tables + [_unruled(run) for run in runs if run]


def _lines(phrases: list[Phrase]) -> list[list[Phrase]]:
    lines = cluster_objects([(phrase.middle[1], phrase) for phrase in phrases], itemgetter(0), tolerance=3)
    return [sorted((phrase for _, phrase in line), key=lambda phrase: phrase.box.left) for line in lines]


def _ruled(cells: list[Box], phrases: list[Phrase]) -> Table | None:
    tops = sorted({cell.top for cell in cells})
    rows: dict[float, list[Piece]] = {top: [] for top in tops}
    bands = {top: [phrase for phrase in phrases if phrase.middle[1] >= top] for top in tops}
    inside, stacked = [], dict.fromkeys(tops, 0)
    for cell in sorted(cells):
        held = [phrase for phrase in bands[cell.top] if cell.holds(*phrase.middle)]
        lines = [" ".join(phrase.text for phrase in line) for line in _lines(held)]
        height = sum(cell.top <= top < cell.bottom - 1 for top in tops)
        rows[cell.top].append(Piece(" ".join(lines), cell.left + 1, cell.right - 1, max(1, height)))
        stacked[cell.top] += len(lines) > 1 and all(map(_is_number, lines))
        inside += held
    # With no rules between its rows, a whole column of figures falls into one cell.
    if not inside or sum(map(bool, stacked.values())) * 3 >= len(tops):
        return None
    return Table(list(rows.values()), inside, ruled=True)


def _goes_on(run: list[list[Phrase]], line: list[Phrase]) -> bool:
    """Whether a line is a further row of these, or the rest of their last row's cells."""
    if not run:
        return True
    size, step = run[-1][0].size, line[0].middle[1] - run[-1][0].middle[1]
    steps = [b[0].middle[1] - a[0].middle[1] for a, b in pairwise(run[-6:])]
    if step > (max(1.6 * max(steps), 2.2 * size) if steps else 3.5 * size) or line[0].size > 1.1 * size:
        return False
    if len(line) > 1:
        figures = [any(_is_number(each.text) for each in row) for row in (*run[-2:], line)]
        return not (figures == [True, True, False] and step > 1.2 * max(steps))  # It is the next header.
    (lone,), fullest = line, max(run[-20:], key=len)
    is_sentence = lone.text[0].isupper() and lone.text.endswith((".", ":"))
    if lone.box.left < fullest[0].box.right and is_sentence:
        return False
    return sum(each.box.left < lone.box.right and each.box.right > lone.box.left for each in fullest) < 2


def _unruled(lines: list[list[Phrase]]) -> Table:
    steps = [0, *(b[0].middle[1] - a[0].middle[1] for a, b in pairwise(lines))]
    fullest = max(lines, key=len)
    usual = median([step for step, line in zip(steps, lines, strict=True) if step and len(line) > 1] or [0])
    widest = max(line[0].box.right - line[0].box.left for line in lines if len(line) > 1)
    rows: list[list[Piece]] = []
    phrases, lone = list[Phrase](), list[Phrase]()
    for step, line in zip(steps, lines, strict=True):
        pieces = [Piece(each.text, each.box.left, each.box.right) for each in line]
        above = [next(filter(piece.overlaps, rows[-1]), None) for piece in pieces] if rows else []
        is_close = step < 0.85 * usual or (
            line[0].text[0].islower() and line[0].box.left > fullest[0].box.right
        )
        if rows and len(line) == 1 and above[0] is rows[-1][0] and line[0].text[0].isupper():
            # A name wraps only where it fills its column. Otherwise this is a note under the table.
            is_close &= rows[-1][0].right - rows[-1][0].left >= 0.7 * widest
            is_close &= line[0].box.right - line[0].box.left <= widest
        if rows and is_close and all(above) and not any(_is_number(piece.text) for piece in pieces):
            for upper, piece in zip(filter(None, above), pieces, strict=True):
                upper.text += f" {piece.text}"
            (lone or phrases).extend(line)
            continue
        rows.append(pieces)
        if len(line) > 1:
            phrases, lone = [*phrases, *lone, *line], []
        else:
            lone += line
    while len(rows[-1]) == 1:  # These are the notes under the table.
        rows.pop()
    return Table(rows, phrases)


def _columns(rows: list[list[Piece]]) -> list[Piece]:
    """The stretch of the page that each column takes. A cell that bridges two columns does not join them."""
    columns: list[Piece] = []
    for piece in (piece for row in sorted(rows, key=len, reverse=True) for piece in row):
        met = list(filter(piece.overlaps, columns))
        if not met:
            columns.append(Piece("", piece.left, piece.right))
        elif len(met) == 1:
            met[0].left, met[0].right = min(met[0].left, piece.left), max(met[0].right, piece.right)
    columns.sort(key=lambda column: column.left)
    # The name of a group of columns may stand between them, over a fuller row of headings.
    if len(rows) > 2 and len(rows[0]) < len(rows[1]) and not any(_is_amount(p.text) for p in rows[1]):
        columns[1:-1] = [c for c in columns[1:-1] if any(c.overlaps(p) for row in rows[1:] for p in row)]
    # A heading that is set left may stand clear of its figures, which are set right.
    for first, second in list(pairwise(columns)):
        headed = [any(map(column.overlaps, rows[0])) for column in (first, second)]
        filled = [any(column.overlaps(p) for row in rows[1:] for p in row) for column in (first, second)]
        if headed[0] != headed[1] and filled == headed[::-1] and first in columns:
            second.left = first.left
            columns.remove(first)
    return columns


def _nearest(piece: Piece, columns: list[Piece]) -> list[int]:
    """The columns that a cell lies in, or else the nearest."""
    gaps = [max(column.left - piece.right, piece.left - column.right) for column in columns]
    return [at for at, gap in enumerate(gaps) if gap < 0] or [gaps.index(min(gaps))]


def _reach(piece: Piece, columns: list[Piece]) -> list[int]:
    """The columns that a cell lies in, or else those that it lies between."""
    before = sum(column.left < piece.left for column in columns)
    inside = [at for at, column in enumerate(columns) if piece.overlaps(column)]
    return inside or [at for at in (before - 1, before) if 0 <= at < len(columns)]


def _texts(row: list[Piece]) -> list[str]:
    return [piece.text for piece in row if piece.text]


def _is_amount(text: str) -> bool:
    return _is_number(text) and not re.fullmatch(r"(19|20)\d\d", text)


def _is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(plain_cell(text)))
