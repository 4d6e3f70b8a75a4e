"""Spells raised text so that it cannot fuse into a number: `120[2]`, `10^4` and `m²`."""

import html
import re

_PLAIN, _RAISED = "0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
_LOWER, _RAISE = str.maketrans(_RAISED + "−–", _PLAIN + "--"), str.maketrans(_PLAIN, _RAISED)
_SUPERSCRIPT = re.compile(
    r"(?P<code>(?m:^```(?s:.*?)^```)|`[^`\n]+`)"
    rf"|(?i:<sup\b[^<>]*>(?P<tagged>.{{0,200}}?)</sup>)|(?<=\d)(?P<typed>[{_RAISED}]+)"
)
_FOOTNOTE = re.compile(rf"(?m)^[ >*_-]*(?:<sup>(\d+)</sup>|([{_RAISED}]+)|\[\^?(\d+)\]|(\d+) [A-Z])")
_UNIT = re.compile(r"(?:(?<![^\W\d])(?:[kcdmµμn]?m|ft|yd|mi)|(?:\d ?|/)(?:in|s)|(?<![\w'’])[b-zB-HJ-Z])$")
_TIMES_TEN = re.compile(r"\d ?[×x*·] ?10$")
_BASE = re.compile(r"(?<![\w.,$€£¥])(10|2)$")


def with_superscripts_spelt(markdown: str) -> str:
    """Replace each `<sup>` element, and each raised digit that follows a number."""
    footnotes = {"".join(each).translate(_LOWER) for each in _FOOTNOTE.findall(markdown)}

    def spelt(match: re.Match[str]) -> str:
        if match["code"]:
            return match[0]
        inner = match["typed"] or match["tagged"]
        raised = html.unescape(re.sub(r"<[^>]*>|(?<=\])\([^)]*\)", "", inner)).strip()
        before = markdown[max(0, match.start() - 12) : match.start()]
        if "<a" in inner:
            return _mark(raised)
        if re.match(r"[/⁄](?:<sub>)?[\d₀-₉]", markdown[match.end() : match.end() + 7]):
            return " " * before[-1:].isdigit() + raised.translate(_LOWER)
        return _spelt(before, raised.translate(_LOWER), footnotes)

    return _SUPERSCRIPT.sub(spelt, markdown)


def _spelt(before: str, raised: str, footnotes: set[str]) -> str:
    if not any(map(str.isalnum, raised)) or re.fullmatch(r"(?i)st|nd|rd|th|er|re|ème|[ºª]", raised):
        return raised
    if re.fullmatch(r"[-+]?\d+", raised):
        if _is_exponent(before, raised, footnotes):
            return f"^{raised}"
        if raised[0] in "+-" or (raised in ("2", "3") and _UNIT.search(before)):
            return raised.translate(_RAISE)
    return f"^{raised}" if raised in ("n", "x", "k") and before[-1:].isalnum() else _mark(raised)


def _is_exponent(before: str, raised: str, footnotes: set[str]) -> bool:
    """Powers of ten and high powers of two are, unless the document has a footnote of that number."""
    if _TIMES_TEN.search(before) or (raised[0] in "+-" and before[-1:].isdigit()):
        return True
    base = _BASE.search(before)
    return bool(base and raised not in footnotes and int(raised) >= (2 if base[1] == "10" else 8))


def _mark(raised: str) -> str:
    return f"[{raised.strip('[]()')}]"
