"""Checks a question's cues, such as "highest" or "not", against the operations of a program."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from evolve.language.words import Lexicon, Term

OPPOSITE = {"max": "min", "min": "max", "above": "below", "below": "above"}


class _Rule(NamedTuple):
    done_by: str
    """Code must have one of these operations to do what the cue says. With none, any code may do it."""
    explains: str
    """Code may use these operations for the cue, with no other word for them."""


_RULES = {
    "max": _Rule("max", "max count sum"),
    "min": _Rule("min", "min count sum"),
    "above": _Rule("above from between max min", "above max count"),
    "below": _Rule("below until between max min", "below min count"),
    "from": _Rule("", "from count"),
    "until": _Rule("", "until count"),
    "between": _Rule("", "above below from until"),
    "not": _Rule("not null", "not"),
    "sort": _Rule("sort max min", ""),
    "avg": _Rule("avg ratio", "avg"),
    "count": _Rule("", "count sum"),
    "sum": _Rule("", "sum"),
    "share": _Rule("", "count sum"),
    "yearly": _Rule("", "avg sum"),
    "monthly": _Rule("", "avg sum"),
}
_NEED_A_CUE = {operation for rule in _RULES.values() for operation in rule.explains.split()}


class CueCheck(NamedTuple):
    """Where a question's cues and a program's operations agree, and where they do not."""

    pairs: dict[int, int]
    """The place of each cue that says an operation, and the place of that operation."""
    unmet: list[Term]
    """Cues that the program does not carry out."""
    unsaid: list[Term]
    """Operations that the question does not ask for."""


def check_cues(
    lexicon: Lexicon, question: Sequence[Term], program: Sequence[Term], is_code: bool = False
) -> CueCheck:
    """Pair the cues of a question with the operations of a program, one to one, and give what is left.

    `program` holds the terms of a wording of it, or its `operations` if it `is_code`. Code has more than one
    way to do what a word says, so what is left of it is then excused where the rules above allow.
    """

    def says(cue: Term, operation: Term) -> float:
        meant = turned(lexicon, cue.text, cue.key) if operation.text in lexicon.times else cue.key
        return cue.kind == operation.kind == "cue" and meant == operation.key

    def rules(cue: Term) -> list[_Rule]:
        # Code does not show whether it ranks an age or a date, so "oldest" may go either way.
        return [_RULES[key] for key in {cue.key, turned(lexicon, cue.text, cue.key)} if key in _RULES]

    pairs = align(question, program, says, 1)
    unmet = [term for at, term in enumerate(question) if term.kind == "cue" and at not in pairs]
    unsaid = [term for at, term in enumerate(program) if term.kind == "cue" and at not in pairs.values()]
    if is_code:
        done, cues = {term.key for term in program}, [term for term in question if term.kind == "cue"]
        ways = {cue: {name for rule in rules(cue) for name in rule.done_by.split()} for cue in unmet}
        explained = {name for cue in cues for rule in rules(cue) for name in rule.explains.split()}
        unmet = [cue for cue in unmet if ways[cue] and not ways[cue] & done]
        unsaid = [operation for operation in unsaid if operation.key in _NEED_A_CUE - explained]
    return CueCheck(pairs, unmet, unsaid)


def operations(names: Iterable[str]) -> list[Term]:
    """The operations that were read from code, as the terms that `check_cues` takes."""
    return [Term("cue", "", name, 0, 0) for name in sorted(names)]


def turned(lexicon: Lexicon, word: str, operation: str) -> str:
    """What a cue's operation becomes on a date: the oldest has the highest age, but the earliest date."""
    return OPPOSITE.get(operation, operation) if word in lexicon.ages else operation


def align(
    terms: Sequence[Term], others: Sequence[Term], likeness: Callable[[Term, Term], float], least: float
) -> dict[int, int]:
    """Pair the places of terms that are alike, one to one: the most alike first, then the nearest."""
    options = [
        (-amount, abs(i / len(terms) - j / len(others)), i, j)
        for i, term in enumerate(terms)
        for j, other in enumerate(others)
        if term.kind == other.kind and (amount := likeness(term, other)) >= least
    ]
    pairs: dict[int, int] = {}
    for _, _, i, j in sorted(options):
        if i not in pairs and j not in pairs.values():
            pairs[i] = j
    return pairs
