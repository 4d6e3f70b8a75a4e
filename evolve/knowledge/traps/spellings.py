"""Finds several spellings of one value, which differ in letter case or stray spaces, and blank text."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from evolve.knowledge.traps.cells import Cells, Mend, some
from evolve.sources.protocol import Cell

_MOST_MERGED = 500
"""Each row is compared with every merged value, so only this many are merged: those with the most rows."""
_LONGEST_VALUE = 80
_REPEATING = 0.75
"""With more values than this for each row, a column names its rows. Two rows may be two people."""
_SPACE = re.compile("[\t\n\r\N{NO-BREAK SPACE}]")
_ANSWERS = {"no", "ok", "y", "n"}


def mend_spellings(cells: Cells, referred: Collection[Cell] = ()) -> Iterator[Mend]:
    """`referred` are the values of the column that this one refers to, whose spellings win."""
    if not all(isinstance(value, str) for value in cells.counts):
        return
    groups = _groups(cells, {value for value in referred if isinstance(value, str)})
    # `a` and `A`, or `mW` and `MW`, may well be two things.
    doubtful = {usual: each for usual, each in groups.items() if _may_differ(usual, each)}
    sure = {usual: each for usual, each in groups.items() if usual not in doubtful}
    if any(_differs_for_a_reason(usual, each) for usual, each in groups.items()):
        sure = {usual: each for usual, each in sure.items() if len(usual) > 4}
        doubtful = {usual: each for usual, each in groups.items() if usual not in sure}
    stray = [value for value in map(str, cells.counts) if _trimmed(value) != value]
    blank = [value for value in cells.counts if not _trimmed(str(value))]
    merges = len({_trimmed(str(value)) for value in cells.counts}) < len(cells.counts)
    # A view costs the column its index, so names and keys are trimmed only where that changes a count.
    trims = bool(stray) and (cells.column.role == "category" or (merges and _repeats(cells)) or bool(sure))
    if sure or trims:
        shown = some([*(spelling for each in sure.values() for spelling in each), *stray])
        yield _mend(cells, "spellings", f"{cells.path} has stray spellings, such as {shown}.", sure)
    elif blank:
        sql = f"CASE WHEN {cells.trimmed} <> '' THEN {cells.name} END"
        text = f"Blank text in {cells.path} is a missing value."
        yield Mend("spellings", text, sql, lambda value: value if _trimmed(str(value)) else None)
    if doubtful:
        usual, others = next(iter(doubtful.items()))
        mend = _mend(cells, "case", f"In {cells.path}, {some(others)} means {usual!r}.", groups)
        apart, together = cells.rows_of([usual]), cells.rows_of([usual, *others])
        mend.doubt = (
            f"{usual!r} has {together:,} rows if letter case means nothing, and {apart:,} if it does."
        )
        yield mend


def _trimmed(text: str) -> str:
    return _SPACE.sub(" ", text).strip(" ")


def _key(text: str) -> str:
    return " ".join(text.lower().split())


def _repeats(cells: Cells) -> bool:
    return len({_key(str(value)) for value in cells.counts}) <= _REPEATING * cells.counts.total()


def _groups(cells: Cells, referred: set[str]) -> dict[str, list[str]]:
    """Each value's usual spelling, with its others."""
    if not referred and (cells.column.role in ("key", "code") or not _repeats(cells)):
        return {}
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for value, count in cells.counts.items():
        if 0 < len(text := _trimmed(str(value))) <= _LONGEST_VALUE and text.isprintable():
            spellings[_key(text)][text] += count
    targets: dict[str, list[str]] = defaultdict(list)
    for value in referred:
        targets[_key(value)].append(value)
    groups = {}
    for key, counts in sorted(spellings.items(), key=lambda each: (-each[1].total(), each[0])):
        if len(targets[key]) > 1 or any(_trimmed(target) != target for target in targets[key]):
            continue
        if not targets[key] and cells.column.role in ("key", "code"):
            continue
        ranked = sorted(counts, key=lambda text: (-counts[text], text.isupper(), text.islower(), text))
        usual = (targets[key] or ranked)[0]
        if others := sorted(set(counts) - {usual}):
            groups[usual] = others
    return dict(list(groups.items())[:_MOST_MERGED])


def _may_differ(usual: str, others: list[str]) -> bool:
    short = len(usual) <= 2 and usual.lower() not in _ANSWERS
    return short or _differs_for_a_reason(usual, others)


def _differs_for_a_reason(usual: str, others: list[str]) -> bool:
    """A short word or a code in which a capital follows a small letter was not typed carelessly."""
    coded = len(usual) <= 4 or (" " not in usual and any(map(str.isdigit, usual)))
    return coded and any(re.search(r"[a-z]\d*[A-Z]", text) for text in (usual, *others))


def _mend(cells: Cells, trap: str, text: str, groups: dict[str, list[str]]) -> Mend:
    becomes = {other: usual for usual, others in groups.items() for other in others}
    # In a column of few values, spellings that come later are caught too.
    folded = {usual.lower(): usual for usual in groups if usual.isascii()}
    exact = {
        other: usual for other, usual in becomes.items() if not (other.isascii() and other.lower() in folded)
    }
    binary = "BINARY " if cells.dialect == "mysql" else ""
    sql = f"NULLIF({cells.trimmed}, '')"
    for subject, cases in ((cells.trimmed, exact), (f"LOWER({cells.trimmed})", folded)):
        if cases:
            whens = " ".join(f"WHEN {cells.literal(a)} THEN {cells.literal(b)}" for a, b in cases.items())
            sql = f"CASE {binary}{subject} {whens} ELSE {sql} END"

    def expected(value: Cell) -> Cell:
        return becomes.get(trimmed := _trimmed(str(value)), trimmed) or None

    return Mend(trap, text, sql, expected)
