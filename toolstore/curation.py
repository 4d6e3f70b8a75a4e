"""Re-tests, merges, rewrites and regroups the tools of one source."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from toolstore.composition import note_composition
from toolstore.embedding import Embedder, Vectors
from toolstore.groups import regroup
from toolstore.harness import Harness, ToolError
from toolstore.merging import merge_duplicates
from toolstore.records import Example, Retirement, Tool, masked
from toolstore.store import ToolStore

_FEWEST_QUESTIONS = 2
_RIVALS = 10


class Change(BaseModel):
    tool: str
    action: Literal["retired", "merged", "restored", "rewritten", "repaired", "added"]
    reason: str


def curate(
    store: ToolStore,
    harness: Harness,
    source: str = "",
    *,
    dry_run: bool = False,
    is_due: Callable[[Tool], bool] = lambda _: True,
    replace: Callable[[Sequence[Tool], Mapping[str, str]], None] | None = None,
) -> list[Change]:
    """Only tools that are due are run. All is saved together at the end by `replace`, or nothing is."""
    tools = store.all(source, retired=True)
    before = {tool.name: tool.model_dump_json() for tool in tools}
    changes = [change for tool in tools if (change := _retest(tool, harness, is_due(tool)))]
    if active := [tool for tool in tools if not tool.retired]:
        vectors = store.description_vectors(active)
        for tool in merge_duplicates(active, vectors, harness, is_due):
            assert tool.retired
            changes.append(Change(tool=tool.name, action="merged", reason=tool.retired.reason))
        vectors = vectors[[not tool.retired for tool in active]]
        active = [tool for tool in active if not tool.retired]
        changes += _rewrite(active, vectors, harness, store.embedder, is_due)
        regroup(active, vectors, harness.kind)
        note_composition(active)
    if not dry_run:
        changed = [tool for tool in tools if tool.model_dump_json() != before[tool.name]]
        (replace or store.replace)(changed, before)
    return changes


def _retest(tool: Tool, harness: Harness, due: bool) -> Change | None:
    earlier = tool.retired
    if earlier and earlier.cause in ("outdated", "duplicate", "user"):
        return None
    if missing := harness.missing(tool):
        tool.retired = Retirement(cause="stale", reason=f"the source no longer has {missing[0]}")
    elif due or earlier:
        fault = _fault(tool, harness)
        tool.retired = Retirement(cause="wrong", reason=fault) if fault and not tool.pinned else None
    if tool.retired and not (earlier and earlier.cause == tool.retired.cause):
        return Change(tool=tool.name, action="retired", reason=f"{tool.retired.cause}: {tool.retired.reason}")
    if earlier and not tool.retired:
        return Change(tool=tool.name, action="restored", reason=f"it is no longer {earlier.cause}")
    return None


def _fault(tool: Tool, harness: Harness) -> str:
    """Results are never held against stored rows, which new data would outdate."""
    examples: list[Example] = []
    errors, runs = [], False
    tried = (*tool.examples, *(Example(arguments=each) for each in harness.trials(tool)))
    for number, example in enumerate(tried):
        if examples and number >= len(tool.examples):
            break
        # Only an example that shows its rows is worth a run on all the data.
        on_sample = None if example.rows else harness.on_sample(tool)
        try:
            rows, runs = (on_sample or harness.run)(tool, example.arguments), True
        except ToolError as error:
            errors.append(str(error))
            continue
        if any(cell is not None for row in rows for cell in row):
            examples.append(Example.of(example.arguments, rows, example.question, sampled=bool(on_sample)))
    if errors and not runs:
        return f"every call fails: {errors[0]}"
    cases, evidence = list(harness.cases(tool)), tool.evidence
    right, asked = (sum(cases), len(cases)) if cases else (evidence.solved, evidence.asked)
    weighed_right, weighed = evidence.with_ratings(right, asked)
    if 2 * weighed_right < weighed:
        # One bad rating may be the fault of the question, or of whatever chose the tool.
        if evidence.unusable >= _FEWEST_QUESTIONS:
            return (
                f"people found {evidence.unusable} of {evidence.usable + evidence.unusable} answers unusable"
            )
        if 2 * right < asked and (cases or asked >= _FEWEST_QUESTIONS):
            return f"it is right on {right} of its {asked} questions"
    if examples:
        tool.examples = examples
        harness.enrich(tool)
    return ""


def _rewrite(
    tools: Sequence[Tool],
    vectors: Vectors,
    harness: Harness,
    embedder: Embedder,
    is_due: Callable[[Tool], bool],
) -> Iterator[Change]:
    for at, tool in enumerate(tools):
        for description in harness.descriptions(tool) if is_due(tool) and not tool.has_own_words else []:
            new = embedder.embed([masked(description)])[0]
            if description != tool.description and _finds_no_worse(tools, vectors, at, new, embedder):
                yield Change(tool=tool.name, action="rewritten", reason=f"it was: {tool.description}")
                tool.phrasings = list(dict.fromkeys([*tool.phrasings, tool.description]))
                tool.description, vectors[at] = description, new
                break


def _finds_no_worse(
    tools: Sequence[Tool], vectors: Vectors, at: int, new: Vectors, embedder: Embedder
) -> bool:
    """No question of the tool or of its neighbours may rank its own tool's description lower."""
    near = {at, *(int(i) for each in (vectors[at], new) for i in np.argsort(-(vectors @ each))[:_RIVALS])}
    asked = [(owner, text) for owner in sorted(near) for text in tools[owner].texts()]
    queries, owners = embedder.embed([text for _, text in asked]), [owner for owner, _ in asked]
    scores = queries @ vectors.T

    def ranks() -> Vectors:
        return np.asarray((scores > scores[range(len(asked)), owners][:, None]).sum(axis=1))

    earlier = ranks()
    scores[:, at] = queries @ new
    return bool((ranks() <= earlier).all())
