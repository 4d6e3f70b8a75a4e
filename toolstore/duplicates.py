"""Decides by behaviour whether one tool can stand in for another."""

import hashlib
import json
from collections.abc import Callable, Iterator
from itertools import islice, permutations, product

from toolstore.harness import Harness, Run, ToolError
from toolstore.records import Arguments, Forward, Parameter, Rows, Tool, canonical
from toolstore.shapes import shape

Same = Callable[[Rows, Rows], bool]

# Tools that do not read the same columns must agree on this many different results.
_TELLING_RESULTS = 3
_MOST_FIXED = 2
_MATCHINGS_SEEN, _BINDINGS_TRIED = 5_000, 12
_TRIED_ON_OTHER_DATA = 4
# SQL's is null, and Python's is 0.
_SUMS_OF_NOTHING: tuple[tuple[Rows, Rows], ...] = (([], [[0]]), ([[0]], []))


def signature(tool: Tool) -> str:
    """Equal for tools that take and do the same."""
    parts = [
        tool.source,
        sorted(p.domain for p in tool.parameters),
        len(tool.result),
        sorted(tool.operations),
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def stand_in(tool: Tool, other: Tool, harness: Harness, same: Same | None = None) -> Forward | None:
    """How `other` does all that `tool` does, if it does: as its duplicate, or as a more general tool.

    By default results must have the same columns and rows, and the same order if either tool sorts.
    """
    ours, theirs = set(tool.reads), set(other.reads)
    # Two columns may hold the same values today.
    if tool.source != other.source or (ours - theirs and theirs - ours):
        return None
    if same is None:
        ordered = any(_sorts(each) for each in (tool, other))
        same = _same_sequence if ordered else _same_rows
    forwards = islice(_forwards(tool, other), _BINDINGS_TRIED)
    return next((each for each in forwards if _behaves_as(tool, other, each, harness, same)), None)


def _forwards(tool: Tool, other: Tool) -> Iterator[Forward]:
    """Each way to match their parameters by domain, and to fill the rest with `tool`'s constants."""
    extra = len(other.parameters) - len(tool.parameters)
    ours, theirs = shape(tool.code).tests, shape(other.code).tests
    values = sorted({value for _, value in ours - theirs}, key=repr)
    # No data can tell "above 100" from "above 101" if no row lies between, so their constants must be equal.
    if not 0 <= extra <= _MOST_FIXED or len(values) != extra or theirs - ours:
        return
    fitting = [[each.name for each in other.parameters if _fits(p, each)] for p in tool.parameters]
    for matched in islice(product(*fitting), _MATCHINGS_SEEN):
        if len(set(matched)) < len(matched):
            continue
        renamed = dict(zip((p.name for p in tool.parameters), matched, strict=True))
        rest = [p for p in other.parameters if p.name not in renamed.values()]
        for chosen in permutations(values):
            fixed = {p.name: value for p, value in zip(rest, chosen, strict=True)}
            if all(p.type == "any" or (p.type == "str") == isinstance(fixed[p.name], str) for p in rest):
                yield Forward(to=other.name, renamed=renamed, fixed=fixed)


def _fits(ours: Parameter, theirs: Parameter) -> bool:
    """Text that is compared with no known column may be of any domain."""
    free = any(each.domain == "text" and not each.column for each in (ours, theirs))
    return ours.domain == theirs.domain or (free and ours.type == theirs.type)


def _behaves_as(tool: Tool, other: Tool, forward: Forward, harness: Harness, same: Same) -> bool:
    def agreed(run: Run, trials: list[Arguments]) -> list[tuple[Arguments, Rows]] | None:
        """The results that they share, or None as soon as they differ."""
        shared = []
        for arguments in trials:
            ours = _outcome(run, tool, arguments)
            theirs = _outcome(run, other, forward.arguments(tool, arguments))
            if ours and theirs and same(ours, theirs):
                shared.append((arguments, ours))
            elif (ours or ours != theirs) and (ours, theirs) not in _SUMS_OF_NOTHING:
                return None
        return shared

    drawn = [*harness.trials(tool), *(example.arguments for example in tool.examples)]
    drawn += [
        {name: arguments[theirs] for name, theirs in forward.renamed.items()}
        for arguments in (*(example.arguments for example in other.examples), *harness.trials(other))
        if arguments.keys() >= set(forward.renamed.values())
    ]
    trials = list({repr(each): each for each in drawn}.values()) or ([] if tool.parameters else [{}])
    if not (today := agreed(harness.run, trials)):
        return False
    results = [rows for _, rows in today]
    fruitful = [arguments for arguments, _ in today[:_TRIED_ON_OTHER_DATA]]
    if (tool.operations, shape(tool.code).aggregates) != (other.operations, shape(other.code).aggregates):
        # A sum and a maximum are equal over one row, and differ once that row has an echo.
        echoed = harness.echoed()
        if not (shared := echoed and agreed(echoed, fruitful)):
            return False
        results += [rows for _, rows in shared]
    for run in harness.subsets():
        if (shared := agreed(run, fruitful)) is None:
            return False
        results += [rows for _, rows in shared]
    return len(set(map(repr, results))) >= _TELLING_RESULTS or (
        bool(tool.reads) and tool.reads == other.reads
    )


def _outcome(run: Run, tool: Tool, arguments: Arguments) -> Rows | None:
    """None for a failure. A sum over nothing is as empty as no rows."""
    try:
        rows = run(tool, arguments)
    except ToolError:
        return None
    return rows if any(cell is not None for row in rows for cell in row) else []


def _sorts(tool: Tool) -> bool:
    return "sort" in tool.operations or not shape(tool.code).aggregates.isdisjoint(("sort", "sorted"))


def _same_sequence(left: Rows, right: Rows) -> bool:
    return canonical(left) == canonical(right)


def _same_rows(left: Rows, right: Rows) -> bool:
    return sorted(canonical(left)) == sorted(canonical(right))
