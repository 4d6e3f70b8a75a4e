"""Names the shape of a built-in probe's query, by which it is priced, said and varied.

A probe is a head, which says what is asked, with conditions, which say of which rows.
"""

from evolve.answers import Rows
from evolve.query.entities import Entity
from evolve.query.tree import (
    Aggregate,
    Change,
    Compare,
    Condition,
    Conditions,
    Extreme,
    InGroup,
    Name,
    Not,
    Path,
    Place,
    Query,
    Ratio,
    RecordHigh,
    Related,
    is_ranking,
    place_of,
    places,
)

MOST_ROWS = 500
_MOST_TIES = 2


def head_of(query: Query) -> str:
    """What the query asks for, as a key of `heads` in readings.toml."""
    if query.groups:
        return _grouped_head(query)
    if query.order:
        names = ("bottom", "top") if query.limit else ("ascending", "descending")
        return names[query.order[0].descending]
    match query.select:
        case (Aggregate("count", place),):
            return "distinct" if place.column else "count"
        case (Aggregate(function), *others):
            return "range" if others else function
        case (Ratio(percent=percent),):
            return "share" if percent else "ratio"
        case (Change(amount, time, back),):
            span = "yearly" if time.period == "year" else "monthly" if back == 1 else "month_yearly"
            return "peak_" * (amount.function == "max") + span
    return "list" if isinstance(query.select[0], Name) else "show"


def _grouped_head(query: Query) -> str:
    match query.having or query.select[1:]:
        case (Aggregate(function),):
            return f"{function}_by"
        case (Extreme(Aggregate(function)),):
            return "mode" if function == "count" else "leader"
        case (RecordHigh(),):
            return "records"
    return "having"


def group_of(query: Query) -> Place | None:
    """The column that the rows are grouped by, or whose periods are compared."""
    times = [each.time for each in query.select if isinstance(each, Change)]
    return next(iter(places(*query.groups, *times)), None)


def columns_of(query: Query) -> list[str]:
    """The columns that the query shows, sorts by or sums up, besides its group."""
    read = places(
        *query.select, *(each.key for each in query.order), *(each.subject for each in query.having)
    )
    group = group_of(query)
    return list(dict.fromkeys(place.column for place in read if place.column and place != group))


def operator_of(condition: Condition) -> str:
    """What the condition tests, as a key of `conditions` or `extremes` in readings.toml."""
    match condition:
        case Compare(_, operator, (Query(),)):
            return f"{operator}_average"
        case Compare(_, operator):
            return place_of(condition).period or operator
        case Extreme(_, function):
            return "highest" if function == "max" else "lowest"
        case InGroup(_, Extreme(_, function)):
            return "most" if function == "max" else "fewest"
        case InGroup():
            return "more_than"
    return "unrelated" if isinstance(condition, Not) else "related"


def path_of(condition: Condition) -> Path:
    """The path to the other table that the condition is about, if there is one."""
    return place_of(condition.test if isinstance(condition, InGroup) else condition).via


def inner_of(condition: Condition) -> Conditions:
    """What must hold of the linked rows."""
    return condition.conditions if isinstance(condition, Related | Not) else ()


def subject_of(condition: Condition) -> Path | str:
    """The relation or the column that the condition is about."""
    return path_of(condition) or place_of(condition).column


def size(conditions: Conditions) -> int:
    return sum(1 + size(inner_of(condition)) for condition in conditions)


def shape_of(query: Query) -> str:
    """What queries share that differ only in their tables and columns."""
    return str([head_of(query), [operator_of(condition) for condition in query.where]])


def is_naming(entity: Entity, condition: Condition) -> bool:
    """Whether the condition picks a thing by its name."""
    return operator_of(condition) == "equals" and place_of(condition).column in entity.identity


def is_single(entity: Entity, conditions: Conditions, entities: dict[str, Entity]) -> bool:
    """Whether a person would expect the conditions to leave one thing."""
    for condition in conditions:
        if is_ranking(condition) or is_naming(entity, condition):
            return True
        if isinstance(condition, Related) and entity.relations[condition.place.via].kind in ("same", "child"):
            other = entities[condition.place.table]
            if not other.repeats and is_single(other, condition.conditions, entities):
                return True
    return False


def is_dump(query: Query) -> bool:
    """Whether it lists whole columns, which few people ask for."""
    return not query.where and head_of(query) in ("list", "show", "ascending", "descending")


def is_worth_asking(query: Query, rows: Rows) -> bool:
    """Not if the answer is too long to read, or a winner that many things tie for."""
    ranks = head_of(query) in ("mode", "leader") or any(map(is_ranking, query.where))
    return len(rows) <= (_MOST_TIES if ranks else MOST_ROWS)
