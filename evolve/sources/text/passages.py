"""Splits a document by its structure: headings, then paragraphs, then sentences."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from evolve.sources.text.prose import sentence_pieces, unwrap

# Sizes are in bytes of UTF-8, which follow tokens in both languages better than characters do.
LONGEST = 1200
_SHORTEST = 200
_LONGEST_TITLE = 120

_FRONT_MATTER = re.compile(r"\A---\n\w[\w-]*:.*?\n---(?:\n|\Z)", re.DOTALL)
_TABLE_HEAD = re.compile(r"[^\n]*\|[^\n]*\n[ :|-]*-[ :|-]*\n")


@dataclass(frozen=True)
class Passage:
    text: str
    headings: tuple[str, ...]
    """The headings that it stands under, the outermost first."""


def split_markdown(text: str) -> list[Passage]:
    text = _FRONT_MATTER.sub("", text)
    lines = text.split("\n")
    tokens = MarkdownIt("commonmark").enable("table").disable("inline").parse(text)
    outline: dict[int, str] = {}
    blocks = []
    for place, token in enumerate(tokens):
        if token.level or not token.map or token.type == "hr":
            continue
        if token.type == "heading_open":
            depth = int(token.tag[1])
            outline = {level: heading for level, heading in outline.items() if level < depth}
            outline[depth] = tokens[place + 1].content
            following = tokens[place + 3] if place + 3 < len(tokens) else None
            # With nothing under it, a heading would be in no passage.
            if following is None or (following.type == "heading_open" and following.tag <= token.tag):
                blocks.append(Passage(outline[depth], tuple(outline.values())))
            continue
        block = "\n".join(lines[slice(*token.map)]).strip("\n")
        verbatim = token.type in ("fence", "code_block", "table_open", "html_block")
        blocks.append(Passage(block if verbatim else unwrap(block), tuple(outline.values())))
    return _sized(blocks)


def split_plain(text: str) -> list[Passage]:
    first, *rest = re.split(r"\n\s*\n", text.strip())
    titled = rest and "\n" not in first and _size(first) <= _LONGEST_TITLE and first[-1] not in ".,:;。，：；"
    headings = (first.strip(),) if titled else ()
    return _sized([Passage(unwrap(block), headings) for block in (rest if titled else [first, *rest])])


def split_lines(text: str) -> list[Passage]:
    return _sized([Passage(text, ())])


def _sized(blocks: list[Passage]) -> list[Passage]:
    """Cut long blocks, and join a short one to the next under the same heading."""
    passages: list[Passage] = []
    for block in blocks:
        for text in filter(None, map(str.strip, _parts(block.text))):
            if passages and passages[-1].headings == block.headings and _size(passages[-1].text) < _SHORTEST:
                joined = f"{passages[-1].text}\n\n{text}"
                if _size(joined) <= LONGEST:
                    passages[-1] = Passage(joined, block.headings)
                    continue
            passages.append(Passage(text, block.headings))
    return passages


def _parts(block: str) -> Iterator[str]:
    if _size(block) <= LONGEST:
        yield block
        return
    # Rows mean nothing without the table's head, so each part repeats it.
    table = _TABLE_HEAD.match(block)
    head = table[0] if table and _size(table[0]) <= LONGEST // 2 else ""
    part = head
    for piece in _pieces(block.removeprefix(head), LONGEST - _size(head)):
        if _size(part + piece) > LONGEST:
            yield part
            part = head
        part += piece
    yield part


def _pieces(block: str, room: int) -> Iterator[str]:
    """The largest units that fit: lines, or else sentences, or else runs of words."""
    for line in block.splitlines(keepends=True):
        for piece in [line] if _size(line) <= room else sentence_pieces(line):
            if _size(piece) <= room:
                yield piece
            else:
                yield from textwrap.wrap(
                    piece, room // 4, expand_tabs=False, replace_whitespace=False, drop_whitespace=False
                )


def _size(text: str) -> int:
    return len(text.encode())
