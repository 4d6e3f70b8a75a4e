"""Finds the patterns that the lines of a log, or of other regular text, repeat."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from evolve.sources.projection import unused
from evolve.sources.protocol import Cell, Pattern
from evolve.sources.survey.column_types import as_number

FEWEST_LINES = 8
_MINED_LINES = 5_000
_LONGEST_LINE = 2_000
_MOST_EVENTS = 12
_MOST_FIELDS = 40
_SHARED = 0.9

_ISO = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[-+]\d\d:?\d\d)?"
_WEB_SERVER = r"\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d [-+]\d{4}"
_SYSLOG = r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d"
_TIME = rf"(?:{_ISO}|{_WEB_SERVER}|{_SYSLOG}|\d\d:\d\d:\d\d(?:[.,]\d+)?)"
_PART = r"""[^\s=\[\]()",;|:，：；]"""
_WORD = rf"(?:(?:\w+:/)?/[^\s\"]*+|{_PART}++)"
_SPACE = r"\s+"
_TOKEN = re.compile(rf"(?P<time>{_TIME})|(?P<word>{_WORD})|(?P<space>{_SPACE})|.")
_SHAPES = {"time": _TIME, "word": _WORD, "space": _SPACE}
_KINDS = {
    "level": r"(?i)trace|debug|info|notice|warn(ing)?|error|fatal|critical",
    "method": "GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS",
    "address": r"\d+(\.\d+){3}",
    "path": "/.*",
    "date": r"\d{4}-\d\d-\d\d",
    "status": r"[1-5][0-4]\d",
    "number": r"-?[\d.]+[a-zA-Z%]*|-",
}
_WITH_UNIT = re.compile(r"-?\d+(?:\.\d+)?([a-zA-Z%]{1,3})")

Tokens = list[tuple[str, str]]
"""Each piece of a line: the expression for its shape, and its text."""


def find_patterns(lines: Sequence[str]) -> list[Pattern]:
    """The pattern of every line's start, then one for each kind of message. Prose has none."""
    step = max(1, len(lines) // _MINED_LINES)
    # The lines of a stack trace belong to the one above.
    sample = [_tokens(line[:_LONGEST_LINE]) for line in lines[::step] if line[:1].strip()]
    if len(sample) < FEWEST_LINES:
        return []
    sharing, length = _shared_start(sample)
    whole = all(len(tokens) == length for tokens in sharing)
    head = length if whole else _end_of_head(sharing, length)
    expression, names, words = _generalise([tokens[:head] for tokens in sharing], [])
    # Lines of prose may start alike, but not with times, numbers or settings.
    typed = any(
        shape in (_TIME, "=") or _kind({tokens[place][1] for tokens in sharing})
        for place, (shape, _) in enumerate(sharing[0][:head])
    )
    if not typed or len(names) < (1 if _TIME in expression else 2):
        return []
    if whole:
        return [Pattern(name="entry", expression=expression + r"\s*$", fields=names)]
    patterns = [Pattern(name="entry", expression=expression + r"\s*(.*)", fields=[*names, "message"])]
    for kind in _kinds([tokens[head:] for tokens in sharing]):
        rest, own, words = _generalise(kind, names)
        if own:
            name = unused("_".join(words[:3]) or "event", [pattern.name for pattern in patterns])
            patterns.append(Pattern(name=name, expression=expression + rest + r"\s*$", fields=names + own))
    return patterns


def parsed(pattern: Pattern, lines: Sequence[str]) -> Iterator[tuple[int, list[Cell]]]:
    """Each line that fits, by its number."""
    fits = re.compile(pattern.expression).match
    for number, line in enumerate(lines, 1):
        if match := fits(line):
            yield number, [_cell(text) for text in match.groups()]


def _tokens(line: str) -> Tokens:
    return [(_SHAPES.get(t.lastgroup or "") or re.escape(t[0]), t[0]) for t in _TOKEN.finditer(line.rstrip())]


def _shared_start(sample: list[Tokens]) -> tuple[list[Tokens], int]:
    """The lines that start in the usual way, and for how many pieces they do."""
    timed = [tokens for tokens in sample if any(shape == _TIME for shape, _ in tokens[:8])]
    sharing = timed if len(timed) > len(sample) / 2 else sample
    enough, length = _SHARED * len(sharing), 0
    while length < 4 * _MOST_FIELDS:
        shapes = Counter(tokens[length][0] for tokens in sharing if len(tokens) > length)
        shape, lines = next(iter(shapes.most_common(1)), ("", 0))
        # Once the line has a head, it must not be made longer at the cost of a rare kind of line.
        if lines < (len(sharing) if length >= 2 and sharing[0][0][0] == _TIME else enough):
            break
        sharing = [tokens for tokens in sharing if len(tokens) > length and tokens[length][0] == shape]
        length += 1
    return sharing, length


def _end_of_head(sharing: list[Tokens], length: int) -> int:
    """Plain words at the end of the shared start are the start of the message."""
    while length:
        shape = sharing[0][length - 1][0]
        texts = {tokens[length - 1][1] for tokens in sharing}
        if shape not in (_WORD, _SPACE, "=") or (shape == _WORD and _kind(texts)):
            break
        length -= 1
    return length


def _kinds(messages: list[Tokens]) -> list[list[Tokens]]:
    """Messages of one shape, parted by their first word if that is one of a few."""
    kinds = []
    for same in _grouped(messages, lambda tokens: tuple(shape for shape, _ in tokens)):
        firsts = set(map(_first_word, same))
        few = len(firsts) <= len(same) / FEWEST_LINES and all(map(str.isalpha, firsts))
        kinds += _grouped(same, _first_word) if few else [same]
    return sorted((kind for kind in kinds if len(kind) >= FEWEST_LINES), key=len, reverse=True)[:_MOST_EVENTS]


def _first_word(tokens: Tokens) -> str:
    return next((text for shape, text in tokens if shape == _WORD), "")


def _grouped(lines: list[Tokens], key: Callable[[Tokens], object]) -> list[list[Tokens]]:
    groups = defaultdict(list)
    for tokens in lines:
        groups[key(tokens)].append(tokens)
    return list(groups.values())


def _generalise(lines: list[Tokens], taken: list[str]) -> tuple[str, list[str], list[str]]:
    """An expression with a group for each piece that varies, the groups' names, and the fixed words."""
    expression, names, words, label = "", list[str](), [], ""
    for place, (shape, text) in enumerate(lines[0]):
        texts = {tokens[place][1] for tokens in lines}
        kind = "time" if shape == _TIME else _kind(texts)
        if shape not in (_WORD, _TIME):
            expression += shape
        elif len(texts) == 1 and kind in ("", "number") and (taken or not text.isdigit()):
            # In a head, a word that did not vary among the lines that were mined may vary in others.
            expression += re.escape(text) if taken else shape
            label = text.lower() if text.isidentifier() else ""
            words += [label] if label else []
        else:
            units = {(each := _WITH_UNIT.fullmatch(text)) and each[1] for text in texts}
            unit = units.pop() if len(units) == 1 else None
            expression += rf"(-?\d+(?:\.\d+)?){re.escape(unit)}" if unit else f"({shape})"
            labelled = label and (kind in ("", "number", "status") or lines[0][place - 1][1] == "=")
            name = label if labelled else kind or "field"
            names.append(
                unused(
                    f"{name}_{unit.lower()}" if unit and unit != "%" else name,
                    [*taken, *names, "message", "document", "line"],
                )
            )
            label = ""
    return expression, names, words


def _kind(texts: set[str]) -> str:
    fitting = (kind for kind, shape in _KINDS.items() if all(re.fullmatch(shape, text) for text in texts))
    return next(fitting, "")


def _cell(text: str) -> Cell:
    if re.fullmatch(_WEB_SERVER, text):
        with suppress(ValueError):
            return datetime.strptime(text, "%d/%b/%Y:%H:%M:%S %z").isoformat(" ")
    if re.fullmatch(_ISO, text):
        return text.replace(",", ".").replace("T", " ")
    number = as_number(text)
    return None if text == "-" else text if number is None else number
