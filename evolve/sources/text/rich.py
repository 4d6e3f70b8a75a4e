"""HTML, Word and PDF, as Markdown."""

import io
import re
import zipfile
from pathlib import Path

import mammoth
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from evolve.errors import InputError
from evolve.sources.text.html_tables import ParsedPage, table_text
from evolve.sources.text.pdf import pdf_text
from evolve.sources.text.superscripts import with_superscripts_spelt

MOST_UNPACKED_BYTES = 500_000_000
_UNREAD = "script, style, noscript, template, svg, head, title, nav, select, del, [hidden]"
_RAISED = re.compile(r"(?i)vertical-align\s*:\s*super")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class _Converter(MarkdownConverter):
    """Writes Markdown in which merged cells are repeated and raised text is still marked."""

    def process_tag(self, node: Tag, parent_tags: set[str] | None = None) -> str:
        if node.name == "table":
            return f"\n\n{table_text(node, self._content)}\n\n"
        if node.name == "sup" or (node.name in ("span", "a") and _RAISED.search(str(node.get("style")))):
            mark = " ".join(node.get_text().split())
            is_link = node.name == "a" or node.find("a") or node.find_parent("a")
            return f"<sup>[{mark.strip('[]')}]</sup>" if is_link and mark else f"<sup>{mark}</sup>"
        if node.name == "sub" and str(node.previous_sibling)[-1:].isdigit():
            return node.get_text().translate(_LOWERED)
        text: str = super().process_tag(node, parent_tags)  # type: ignore[misc]
        if node.name == "a" and text.isdecimal() and str(node.previous_sibling)[-1:].isdigit():
            return f"[{text}]"  # A style sheet raises it.
        return text

    def _content(self, cell: Tag) -> str:
        cell.name = "div"
        return self.process_tag(cell, set()).strip()


def as_markdown(file: Path) -> tuple[str, str]:
    """The text, and a warning about a part that could not be read. Raises `InputError` for the whole."""
    try:
        match file.suffix.lower():
            case ".pdf":
                return pdf_text(file)
            case ".docx":
                return _word(file), ""
        return html_text(ParsedPage(io.BytesIO(file.read_bytes()))), ""
    except InputError:
        raise
    except Exception:  # Each parser has errors of its own, for every way that a file can be broken.
        raise InputError("it is damaged, encrypted, or not what its name says") from None


def html_text(page: BeautifulSoup) -> str:
    """Takes out of the page what nobody reads."""
    title = page.title.get_text(" ", strip=True) if page.title else ""
    for unread in page.select(_UNREAD):
        unread.extract()
    converter = _Converter(
        heading_style="ATX",
        bullets="-",
        strip=["a", "img", "b", "strong", "i", "em", "code"],
        escape_asterisks=False,
        escape_underscores=False,
    )
    text = with_superscripts_spelt(converter.convert_soup(page).strip())
    return f"# {title}\n\n{text}" if title and not isinstance(page.h1, Tag) else text


def _word(file: Path) -> str:
    with zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise InputError(f"it unpacks to more than {MOST_UNPACKED_BYTES // 1_000_000} MB")
    styles = "p[style-name='Title'] => h1:fresh\np[style-name^='List Bullet'] => ul > li:fresh"
    with file.open("rb") as stream:
        html = mammoth.convert_to_html(stream, style_map=styles, convert_image=lambda image: []).value
    return html_text(ParsedPage(html))
