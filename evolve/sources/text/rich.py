"""HTML, Word and PDF, as Markdown."""

import io
import logging
import re
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import mammoth
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from pdfminer.high_level import extract_pages
from pdfminer.layout import LTChar, LTTextContainer, LTTextLine

from evolve.errors import InputError

MOST_UNPACKED_BYTES = 500_000_000
_UNREAD = "script, style, noscript, template, svg, head, title, nav, select, [hidden]"
_HEADING_SIZE = 1.15
_MARGIN = 0.08

logging.getLogger("pdfminer").setLevel(logging.CRITICAL)


def as_markdown(file: Path) -> tuple[str, str]:
    """The text, and a warning about a part that could not be read. Raises `InputError` for the whole."""
    try:
        match file.suffix.lower():
            case ".pdf":
                return _pdf(file)
            case ".docx":
                return _word(file), ""
        return html_text(BeautifulSoup(io.BytesIO(file.read_bytes()), "html.parser")), ""
    except InputError:
        raise
    except Exception:  # Each parser has errors of its own, for every way that a file can be broken.
        raise InputError("it is damaged, encrypted, or not what its name says") from None


def html_text(page: BeautifulSoup) -> str:
    """Takes out of the page what nobody reads."""
    title = page.title.get_text(" ", strip=True) if page.title else ""
    for unread in page.select(_UNREAD):
        unread.extract()
    converter = MarkdownConverter(
        heading_style="ATX",
        bullets="-",
        strip=["a", "img", "b", "strong", "i", "em", "code"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    text = converter.convert_soup(page).strip()
    return f"# {title}\n\n{text}" if title and not isinstance(page.h1, Tag) else text


def _word(file: Path) -> str:
    with zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise InputError(f"it unpacks to more than {MOST_UNPACKED_BYTES // 1_000_000} MB")
    styles = "p[style-name='Title'] => h1:fresh\np[style-name^='List Bullet'] => ul > li:fresh"
    with file.open("rb") as stream:
        html = mammoth.convert_to_html(stream, style_map=styles, convert_image=lambda image: []).value
    return html_text(BeautifulSoup(html, "html.parser"))


def _pdf(file: Path) -> tuple[str, str]:
    """Larger type marks a heading. What most pages repeat in a margin is a running head or a page number."""
    pages = [
        [
            _block(box, page.height)
            for box in page
            if isinstance(box, LTTextContainer) and box.get_text().strip()
        ]
        for page in extract_pages(file)
    ]
    if not any(pages):
        raise InputError("it has no text layer, as with a scan: run OCR on it first")
    marginal = Counter(mark for page in pages for mark in {mark for _, _, mark in page if mark})
    blocks = [
        (text, size)
        for page in pages
        for text, size, mark in page
        if marginal[mark] <= max(1, len(pages) / 2)
    ]
    sizes: Counter[int] = Counter()
    for text, size in blocks:
        sizes[size] += len(text)
    usual = max(sizes, key=sizes.__getitem__, default=0)
    larger = sorted((size for size in sizes if size >= usual * _HEADING_SIZE), reverse=True)
    markdown = ""
    for text, size in blocks:
        if size in larger and len(text) < 200:
            markdown += f"\n\n{'#' * min(6, larger.index(size) + 1)} {' '.join(text.split())}\n"
        else:
            runs_on = text[0].islower() and markdown[-1:].isalpha()
            markdown += (" " if runs_on else "\n\n") + re.sub(r"(?m)^(•|\(cid:127\))\s*", "- ", text)
    blank = sum(not page for page in pages)
    return markdown.strip(), f"{blank} of its {len(pages)} pages have no text layer" if blank else ""


def _block(box: Any, page_height: float) -> tuple[str, int, str]:
    lines = [line for line in box if isinstance(line, LTTextLine)]
    sizes = Counter(round(each.size) for line in lines for each in line if isinstance(each, LTChar))
    text = re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", box.get_text().strip())
    text = text.translate({0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl", 0xFB03: "ffi", 0xFB04: "ffl"})
    in_margin = box.y1 < _MARGIN * page_height or box.y0 > (1 - _MARGIN) * page_height
    return text, max(sizes, key=sizes.__getitem__, default=0), re.sub(r"\d+", "0", text) if in_margin else ""
