"""Where the model is sent to look next."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evolve.catalog import Catalog
from evolve.explorer.history import Summary
from evolve.language.words import spoken
from evolve.tools.showing import examples_of
from toolstore import Tool


@dataclass(frozen=True)
class Topic:
    """What the model is asked to explore, in words."""

    text: str


def topics(
    catalog: Catalog, goal: str, kept: Sequence[Summary], tools: Mapping[str, Tool], chance: random.Random
) -> Iterator[Topic]:
    """Those of the kind of source. Of tables, in turn: a column, a failure, a join, a column, odd values."""
    own = catalog.kind.topics()
    while own:
        yield Topic(chance.choice(own))
    say = catalog.prompts.text
    touched = Counter(name for each in kept if each.tool in tools for name in tools[each.tool].reads)
    names = [
        name for name, column in catalog.columns.items() if column.role not in ("key", "constant", "code")
    ]
    names = names or list(catalog.columns)
    pull = (
        catalog.embed([spoken(name) for name in names]) @ catalog.embed([goal])[0]
        if goal
        else [0] * len(names)
    )
    ranks = {
        name: touched[name] + chance.random() - 20 * near for name, near in zip(names, pull, strict=True)
    }
    failures = [each.text for each in kept if not each.solved]
    joins = [join for join in catalog.survey.joins if join.table != join.target_table]
    for turn in range(chance.randrange(5), 10**9):
        name = min(ranks, key=lambda each: ranks[each])
        column = catalog.columns[name]
        if turn % 5 == 1 and failures:
            yield Topic(say("explorer.topic.failure", question=chance.choice(failures)))
        elif turn % 5 == 2 and joins:
            join = min(joins, key=lambda j: min(touched[j.table], touched[j.target_table]) + chance.random())
            touched.update((join.table, join.target_table))
            yield Topic(say("explorer.topic.join", table=join.table, other=join.target_table))
        elif turn % 5 == 4 and column.role == "measure":
            ranks[name] += 1
            yield Topic(
                say(
                    "explorer.topic.odd",
                    column=catalog.in_sql(name),
                    low=column.low,
                    high=column.high,
                    nulls=column.nulls,
                )
            )
        else:
            ranks[name] += 1
            asked = say("explorer.topic.untouched", column=catalog.in_sql(name), values=examples_of(column))
            yield Topic(asked)
