"""A PDF's text layer as Markdown, with its headings and tables."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import pdfplumber
from pdfminer.layout import LTChar, LTTextBox, LTTextLine
from pdfplumber.page import Page

from evolve.errors import InputError
from evolve.sources.text.pdf_tables import Box, Phrase, Table, page_tables, ruled_cells

_HEADING_SIZE = 1.15
_MARGIN = 0.08
_GAP_BETWEEN_CELLS = 0.9
"""As a share of the size of the type."""
_LIGATURES = {0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl", 0xFB03: "ffi", 0xFB04: "ffl"}

logging.getLogger("pdfminer").setLevel(logging.CRITICAL)


@dataclass
class _Block:
    """Lines that stand together, such as a paragraph."""

    lines: list[list[Phrase]]
    margin_mark: str = ""
    """Its text with the digits made alike, if it stands alone in a margin."""

    @property
    def phrases(self) -> list[Phrase]:
        return list(chain(*self.lines))

    @property
    def size(self) -> int:
        return round(max(self.phrases, key=lambda phrase: len(phrase.text)).size)

    @property
    def text(self) -> str:
        text = "\n".join(" ".join(phrase.text for phrase in line) for line in self.lines)
        return re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", text)

    @property
    def is_prose(self) -> bool:
        """Whether its lines are long and run on, unlike a column of a table."""
        lines = self.text.split("\n")
        running_on = sum(line[:1].islower() for line in lines[1:])
        return len(lines) > 2 and running_on * 2 >= len(lines) and len(self.text.split()) > 6 * len(lines)


def pdf_text(file: Path) -> tuple[str, str]:
    """The text, and a warning about the pages that have none."""
    with pdfplumber.open(file, laparams={"line_margin": 0.5}) as pdf:
        pages = [_read_page(page) for page in pdf.pages]
    if not any(blocks for blocks, _ in pages):
        raise InputError("it has no text layer, as with a scan: run OCR on it first")
    # What most pages repeat in a margin is a running head or a page number.
    marks = Counter(mark for blocks, _ in pages for mark in {each.margin_mark for each in blocks} if mark)
    kept = [
        ([block for block in blocks if marks[block.margin_mark] <= max(1, len(pages) / 2)], grids)
        for blocks, grids in pages
    ]
    blank = sum(not blocks for blocks, _ in pages)
    warning = f"{blank} of its {len(pages)} pages have no text layer" if blank else ""
    blocks = [block for blocks, _ in kept for block in blocks]
    return _markdown(list(_in_order(blocks, _tables(kept)))), warning


def _read_page(page: Page) -> tuple[list[_Block], list[list[Box]]]:
    grids, height = ruled_cells(page), page.layout.height
    cells = list(chain(*grids))
    boxes = [box for box in page.layout if isinstance(box, LTTextBox) and box.get_text().strip()]
    inner = [box for box in boxes if box.y1 >= _MARGIN * height and box.y0 <= (1 - _MARGIN) * height]
    blocks = []
    for box in boxes:
        lines = (_phrases(line, page, cells) for line in box if isinstance(line, LTTextLine))
        # A heading may stand as close to its paragraph as the lines of that do.
        for _, alike in groupby(filter(None, lines), key=lambda line: _Block([line]).size):
            blocks.append(block := _Block(list(alike)))
            is_clear = all(max(other.y0 - box.y1, box.y0 - other.y1) > block.size for other in inner)
            if is_clear and not any(cell.holds(*block.phrases[0].middle) for cell in cells):
                block.margin_mark = re.sub(r"\d+", "0", block.text)
    page.close()
    return blocks, grids


def _phrases(line: LTTextLine, page: Page, cells: list[Box]) -> list[Phrase]:
    """The line, cut at wide gaps and at rules. Raised text is put in `<sup>`."""
    glyphs = [each for each in line if isinstance(each, LTChar) and each.get_text().strip()]
    if not glyphs:
        return []
    usual = sorted(glyphs, key=lambda glyph: (glyph.size, -glyph.y0))[len(glyphs) * 2 // 3]
    usual = max(usual, glyphs[0], key=lambda glyph: glyph.size) if len(glyphs) < 6 else usual
    shift, top = page.mediabox[0], page.height - usual.y1 + page.mediabox[1]
    middle = top + usual.height / 2
    rules = {x - shift for cell in cells if cell.top <= middle < cell.bottom for x in (cell.left, cell.right)}
    phrases: list[Phrase] = []
    last, space = None, ""
    for glyph in line:
        if not isinstance(glyph, LTChar) or not (text := glyph.get_text().translate(_LIGATURES)).strip():
            space = " "
            continue
        if glyph.upright and glyph.y0 - usual.y0 > 0.2 * usual.size and glyph.size <= 1.01 * usual.size:
            text = f"<sup>{text}</sup>"
        if (
            last is None
            or glyph.x0 - last.x1 > _GAP_BETWEEN_CELLS * usual.size
            or any(last.x0 + last.x1 < 2 * x <= glyph.x0 + glyph.x1 for x in rules)
        ):
            phrases.append(Phrase(text, Box(glyph.x0 + shift, top, 0, top + usual.height), usual.size))
        else:
            phrases[-1].text = (phrases[-1].text + space + text).replace("</sup><sup>", "")
        phrases[-1].box = phrases[-1].box._replace(right=glyph.x1 + shift)
        last, space = glyph, ""
    return phrases


def _tables(pages: list[tuple[list[_Block], list[list[Box]]]]) -> list[Table]:
    """A table that ends one page goes on with the rows that start the next."""
    tables: list[Table] = []
    unfinished = None
    for blocks, grids in pages:
        phrases = [phrase for block in blocks for phrase in block.phrases]
        prose = {phrase for block in blocks if block.is_prose for phrase in block.phrases}
        found = sorted(page_tables(phrases, grids, prose), key=lambda table: _extent(table)[0])
        if not found:
            unfinished = None
            continue
        top, bottom, size = _extent(found[0])[0], _extent(found[-1])[1], found[-1].phrases[0].size
        above = [p for p in phrases if p.box.bottom <= top and not re.search(r"(?i)\bcont|续", p.text)]
        # Footnotes and a page number may follow it.
        below = [p for p in phrases if p.box.top >= bottom and p.size > 0.9 * size and len(p.text) > 24]
        if unfinished and not above and unfinished.take_over(found[0]):
            found[0] = unfinished
            tables += found[1:]
        else:
            tables += found
        unfinished = None if below else found[-1]
    return [table for table in tables if table.is_real()]


def _extent(table: Table) -> tuple[float, float]:
    return min(each.box.top for each in table.phrases), max(each.box.bottom for each in table.phrases)


def _in_order(blocks: list[_Block], tables: list[Table]) -> Iterator[_Block | Table]:
    """The blocks less what is in tables, and each table where its first text was."""
    owners = {phrase: table for table in tables for phrase in table.phrases}
    given = set[Table]()
    for block in blocks:
        lines: list[list[Phrase]] = []
        for line in block.lines:
            if rest := [phrase for phrase in line if phrase not in owners]:
                lines.append(rest)
            for table in filter(None, map(owners.get, line)):
                if table not in given:
                    if lines:
                        yield _Block(lines)
                    yield table
                    given.add(table)
                    lines = []
        if lines:
            yield _Block(lines)


def _markdown(parts: list[_Block | Table]) -> str:
    """Larger type marks a heading."""
    sizes: Counter[int] = Counter()
    for phrase in (phrase for part in parts for phrase in part.phrases):
        sizes[round(phrase.size)] += len(phrase.text)
    # A table's type is often smaller than that of the prose around it.
    prose = [part.size for part in parts if isinstance(part, _Block) and part.text.endswith((".", "。"))]
    usual = max(max(sizes, key=sizes.__getitem__, default=0), min(prose, default=0))
    larger = sorted((size for size in sizes if size >= usual * _HEADING_SIZE), reverse=True)
    pieces = [""]
    for part in parts:
        if isinstance(part, Table):
            pieces.append(f"\n\n{part.markdown()}\n")
        elif part.size in larger and len(part.text) < 200:
            pieces.append(f"\n\n{'#' * min(6, larger.index(part.size) + 1)} {' '.join(part.text.split())}\n")
        else:
            runs_on = part.text[0].islower() and pieces[-1][-1:].isalpha()
            pieces.append((" " if runs_on else "\n\n") + re.sub(r"(?m)^(•|\(cid:127\))\s*", "- ", part.text))
    return "".join(pieces).strip()
