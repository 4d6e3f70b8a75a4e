"""Where the model is sent to look next."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evolve.explorer.history import Past
from evolve.linking.words import spoken
from evolve.tools.results import preview
from evolve.workbench import Workbench
from toolstore import Tool


@dataclass(frozen=True)
class Focus:
    text: str
    column: str = ""


def foci(
    bench: Workbench, goal: str, kept: Sequence[Past], tools: Mapping[str, Tool], chance: random.Random
) -> Iterator[Focus]:
    """In turn: an untouched column, a failure, a join, an untouched column, odd values."""
    say = bench.catalog.prompts.text
    while bench.catalog.is_text:
        yield Focus(say("explorer.focus.document", title=chance.choice(bench.catalog.survey.documents).title))
    while bench.catalog.survey.functions:
        yield Focus(say("explorer.focus.function", name=chance.choice(bench.catalog.survey.functions).name))
    touched = Counter(name for past in kept if past.tool in tools for name in tools[past.tool].reads)
    names = [
        name
        for name, column in bench.catalog.columns.items()
        if column.role not in ("key", "constant", "code")
    ]
    names = names or list(bench.catalog.columns)
    pull = (
        bench.catalog.embed([spoken(name) for name in names]) @ bench.catalog.embed([goal])[0]
        if goal
        else [0] * len(names)
    )
    ranks = {
        name: touched[name] + chance.random() - 20 * near for name, near in zip(names, pull, strict=True)
    }
    failures = [past.text for past in kept if not past.solved]
    joins = [join for join in bench.catalog.survey.joins if join.table != join.target_table]
    for turn in range(chance.randrange(5), 10**9):
        name = min(ranks, key=lambda each: ranks[each])
        column = bench.catalog.columns[name]
        if turn % 5 == 1 and failures:
            yield Focus(say("explorer.focus.failure", question=chance.choice(failures)))
        elif turn % 5 == 2 and joins:
            join = min(joins, key=lambda j: min(touched[j.table], touched[j.target_table]) + chance.random())
            touched.update((join.table, join.target_table))
            yield Focus(say("explorer.focus.join", table=join.table, other=join.target_table))
        elif turn % 5 == 4 and column.role == "measure":
            ranks[name] += 1
            yield Focus(
                say(
                    "explorer.focus.odd",
                    column=bench.catalog.in_sql(name),
                    low=column.low,
                    high=column.high,
                    nulls=column.nulls,
                )
            )
        else:
            ranks[name] += 1
            asked = say(
                "explorer.focus.untouched", column=bench.catalog.in_sql(name), values=examples_of(bench, name)
            )
            yield Focus(asked, name)


def examples_of(bench: Workbench, column: str) -> str:
    return preview([bench.catalog.columns[column].examples[:3]], characters=100).strip("[]")
