"""Sentences and words, in English and Chinese."""

import re
from collections.abc import Iterator

HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
"""Chinese characters, for use in a character class."""

_WIDE = re.compile(f"[{HAN}\u3000-\u303f\uff00-\uffef]")
_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:['’.,-][^\W{HAN}]+)*")
_CLOSERS = "\"'”’)\\]）」』》*_"
_END = re.compile(
    rf"\n|[。！？][。！？{_CLOSERS}]*|(?<=[{HAN}])[!?]+[{_CLOSERS}]*"
    rf"|(?<![.!?])[.!?]++[{_CLOSERS}]*+(?:\[\d+\])*(?=\s)"
)
_NEXT_LETTER = re.compile(r"\s*(\S?)")
_FINISHED = re.compile(rf"[.!?:。！？：][{_CLOSERS}]*$")
_PUNCTUATED = re.compile(r"[.!?](?!\w)|[。！？]")
_ITEM = re.compile(r"\s*(?:[-*+•>]\s|\d+[.)]\s|\d+、|[|#]|```|$)")
_ABBREVIATED = re.compile(
    r"(?:(?<![\w°'’])(?:[A-Z]|[cv]|(?:[A-Za-z]\.)+[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Mt|Ft|Gen|Col|Capt|Lt|Sgt|Rev|Sen"
    r"|Rep|Gov|vs|cf|ca|approx)|^\s*\d+)\.$"
)
_BEFORE_NUMBER = re.compile(r"(?i)\b(?:nos?|fig|vol|pp?|art|sec|ch|jan|feb|mar|apr|aug|sept?|oct|nov|dec)\.$")
_FULL_LINE_BYTES = 50


def sentences(text: str) -> list[str]:
    """The sentences in order. A list item, a table row or any other line that stands alone is one."""
    text = unwrap(text)
    return [piece.strip() for piece in sentence_pieces(text) if _WORD.search(piece)]


def sentence_pieces(text: str) -> Iterator[str]:
    """The text cut after each sentence and each line, with no character lost."""
    start = 0
    for end in _END.finditer(text):
        if end[0][0] in ".!?":
            before = text[max(start, end.end() - 20) : end.end()]
            after = _NEXT_LETTER.match(text, end.end())
            letter = after[1] if after else ""
            numbered = letter.isdigit() and _BEFORE_NUMBER.search(before)
            if letter.islower() or numbered or _ABBREVIATED.search(before):
                continue
        yield text[start : end.end()]
        start = end.end()
    yield text[start:]


def unwrap(text: str) -> str:
    """Join the lines that were broken in mid-sentence only to fit a margin."""
    if not _PUNCTUATED.search(text):
        return text
    first, *lines = text.split("\n")
    pieces = [first]
    for line in lines:
        previous = pieces[-1].rstrip()
        full = len(previous.encode(errors="replace")) >= _FULL_LINE_BYTES or line[:1].islower()
        finished = _FINISHED.search(previous[-5:]) and not _ABBREVIATED.search(previous[-20:])
        alone = not previous or previous.startswith("#") or previous.endswith("|")
        if full and not (finished or alone or _ITEM.match(line)):
            line = line.lstrip()
            pieces[-1:] = [previous, "" if _WIDE.match(previous[-1]) and _WIDE.match(line) else " ", line]
        else:
            pieces += ["\n", line]
    return "".join(pieces)


def count_words(text: str) -> int:
    """Count the words, with each Chinese character as one."""
    return len(_WORD.findall(text))
