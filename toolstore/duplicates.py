"""Decides by behaviour whether one tool can stand in for another."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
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
_TRIED_WITH_NULLS = 2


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
    forwards = islice(_forwards(tool, other), _BINDINGS_TRIED)
    pairs = (_Pair(tool, other, each, same or _exactly(tool, other)) for each in forwards)
    return next((pair.forward for pair in pairs if _behave_alike(pair, harness)), None)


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


@dataclass(frozen=True)
class _Pair:
    """Two tools, how a call of the first becomes one of the second, and which results count as the same."""

    tool: Tool
    other: Tool
    forward: Forward
    same: Same

    def agreed(self, run: Run, trials: list[Arguments]) -> list[tuple[Arguments, Rows]] | None:
        """The results that they share, or None as soon as they differ."""
        shared = []
        for arguments in trials:
            ours = _outcome(run, self.tool, arguments)
            theirs = _outcome(run, self.other, self.forward.arguments(self.tool, arguments))
            if ours and theirs and self.same(ours, theirs):
                shared.append((arguments, ours))
            elif ours or ours != theirs:
                return None
        return shared


def _behave_alike(pair: _Pair, harness: Harness) -> bool:
    tool, other, forward, agreed = pair.tool, pair.other, pair.forward, pair.agreed
    drawn = [*harness.trials(tool), *(example.arguments for example in tool.examples)]
    drawn += [
        {name: arguments[theirs] for name, theirs in forward.renamed.items()}
        for arguments in (*(example.arguments for example in other.examples), *harness.trials(other))
        if arguments.keys() >= set(forward.renamed.values())
    ]
    trials = list({repr(each): each for each in drawn}.values()) or ([] if tool.parameters else [{}])
    on_sample = harness.on_sample(tool)
    if not (today := agreed(on_sample or harness.run, trials)):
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
    is_telling = len(set(map(repr, results))) >= _TELLING_RESULTS or (
        bool(tool.reads) and tool.reads == other.reads
    )
    if not (is_telling and _treat_nulls_alike(pair, harness, fruitful[:_TRIED_WITH_NULLS])):
        return False
    # They may differ in rows that are too rare for a sample.
    return not on_sample or bool(agreed(harness.run, fruitful))


def _treat_nulls_alike(pair: _Pair, harness: Harness, trials: list[Arguments]) -> bool:
    """Today's data may have no null, and `COUNT(*)` then passes for `COUNT(price)`."""
    body, renamed = shape(pair.tool.code).body, pair.forward.renamed
    if body and body == shape(pair.other.code).body and list(renamed) == list(renamed.values()):
        return True
    # A lenient comparison would not see where nulls are sorted.
    exact = replace(pair, same=_exactly(pair.tool, pair.other))
    if exact.agreed(harness.on_sample(pair.tool) or harness.run, trials):
        pair = exact
    agree_on = cache(lambda run: pair.agreed(run, trials))
    views = harness.with_nulls(pair.tool, pair.other)
    # Data on which they differ already, or find nothing, shows nothing about nulls.
    telling = [nulled for plain, nulled in views if agree_on(plain)]
    return not views or (bool(telling) and all(agree_on(run) is not None for run in telling))


def _outcome(run: Run, tool: Tool, arguments: Arguments) -> Rows | None:
    """None for a failure. A null that a sum over nothing gives is as empty as no rows."""
    try:
        rows = run(tool, arguments)
    except ToolError:
        return None
    return rows if any(cell is not None for row in rows for cell in row) else []


def _exactly(tool: Tool, other: Tool) -> Same:
    return _same_sequence if _sorts(tool) or _sorts(other) else _same_rows


def _sorts(tool: Tool) -> bool:
    return "sort" in tool.operations or not shape(tool.code).aggregates.isdisjoint(("sort", "sorted"))


def _same_sequence(left: Rows, right: Rows) -> bool:
    return canonical(left) == canonical(right)


def _same_rows(left: Rows, right: Rows) -> bool:
    return sorted(canonical(left)) == sorted(canonical(right))
