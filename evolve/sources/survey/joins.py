"""Finds which columns refer to which: as declared, and as their values show."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable

from evolve.sources.dialects import placeholder, quote
from evolve.sources.engines.protocol import Engine
from evolve.sources.protocol import Cell, QueryError
from evolve.sources.survey.names import IDENTIFYING, NUMBERING, entity, names_entity, words
from evolve.sources.survey.profiles import REMEMBERED, Profile, TableProfile
from evolve.sources.survey.roles import is_name_part, is_own_name, is_short_key

References = dict[Profile, Profile]
Key = tuple[tuple[Profile, Profile], ...]
"""Each column of a foreign key, with the column that it refers to."""

_CONTAINMENT = 2 / 3
_VALUES_TRIED = 200
_GENERIC = IDENTIFYING | NUMBERING | {"name", "title", "label"}


def declared_keys(tables: list[TableProfile]) -> list[Key]:
    """The foreign keys. SQLite keeps them as typed: in any case, and to tables that are gone."""
    columns = [column for table in tables for column in table.columns]
    named = {(column.table.name.lower(), column.name.lower()): column for column in columns}
    exact = {(column.table.name, column.name): column for column in columns}
    primary = {table.declaration.name.lower(): table.declaration.primary_key for table in tables}

    def find(table: str, names: list[str]) -> list[Profile]:
        found = (exact.get((table, name)) or named.get((table.lower(), name.lower())) for name in names)
        return [column for column in found if column]

    keys: list[Key] = []
    for table in tables:
        for key in table.declaration.foreign_keys:
            own = find(table.declaration.name, key.columns)
            targets = find(key.target_table, key.target_columns or primary.get(key.target_table.lower(), []))
            if len(own) == len(targets) == len(key.columns) and own != targets:
                keys.append(tuple(zip(own, targets, strict=True)))
    return list(dict.fromkeys(keys))


def chain(column: Profile, references: References) -> list[Profile]:
    """The column, what it refers to, and so on. Declared keys may run in a circle."""
    visited = [column]
    while (target := references.get(visited[-1])) and target not in visited:
        visited.append(target)
    return visited


def domain(column: Profile, references: References) -> Profile:
    end = chain(column, references)[-1]
    return max(chain(end, references), key=_standing) if end in references else end


def infer_references(engine: Engine, columns: list[Profile], declared: References) -> References:
    """The column that each one refers to, where no key says so and their values do."""
    targets = _Targets(columns, declared)
    references = dict(declared)
    for source in columns:
        if source in declared or not _can_refer(source):
            continue
        if target := _best_target(engine, source, targets, references):
            references[source] = target
    return {source: target for source, target in references.items() if source not in declared}


class _Targets:
    """The columns that others may refer to, indexed by their names and by their values."""

    def __init__(self, columns: list[Profile], declared: References) -> None:
        self.standing = {column: _standing(column) for column in columns if _can_be_target(column)}
        self._linked = {(source.table.name, target.table.name) for source, target in declared.items()}
        self._holders: dict[Cell, list[Profile]] = defaultdict(list)
        self._named: dict[str, list[Profile]] = defaultdict(list)
        for target in self.standing:
            for name in _names_for(target):
                self._named[name].append(target)
            # Small integers are in every table, so only text may match on values alone.
            for value in target.counts if target.type == "text" else ():
                self._holders[value].append(target)

    def named_by(self, source: Profile) -> set[Profile]:
        return {target for name in _endings(source) for target in self._named.get(name, ())}

    def holding(self, values: list[Cell]) -> set[Profile]:
        overlap = Counter(target for value in values for target in self._holders.get(value, ()))
        return {target for target, shared in overlap.items() if shared >= 3 or target.sampled}

    def rules_out(self, source: Profile, target: Profile, named: bool) -> bool:
        here, there = source.table.name, target.table.name
        outranked = source in self.standing and self.standing[source] >= self.standing[target]
        # An address on an invoice is a copy of the customer's, not a second way to join them.
        copied = (here, there) in self._linked and target.role not in ("key", "label")
        backwards = (there, here) in self._linked and not named and source.table is not target.table
        return outranked or copied or backwards or _parallel(source, target)


def _best_target(
    engine: Engine, source: Profile, targets: _Targets, references: References
) -> Profile | None:
    values = [value for value in source.counts if value != ""]
    values = random.Random(0).sample(values, min(len(values), _VALUES_TRIED))
    by_name, scores = targets.named_by(source), {}
    for target in by_name | targets.holding(values):
        named = target in by_name
        if targets.rules_out(source, target, named):
            continue
        if not _comparable(source, target, engine.dialect) or source in chain(target, references):
            continue
        shared = _shared(engine, values, target)
        if shared >= max(_CONTAINMENT * len(values), 1 if named else 3):
            scores[target] = (_is_home(target), named, shared, targets.standing[target])
    return max(scores, key=scores.__getitem__, default=None)


def _can_be_target(column: Profile) -> bool:
    if column.table.view or is_name_part(column) or column.name in column.table.lists:
        return False
    if column.type == "text":
        return column.role == "label" or (column.role != "constant" and column.uniqueness >= 0.95)
    return column.type == "integer" and column.role in ("key", "code") and column.uniqueness >= 0.95


def _can_refer(column: Profile) -> bool:
    if column.type == "text":
        return bool(column.counts) and not is_name_part(column) and column.name not in column.table.lists
    # Exports turn integers into floats where some are missing.
    numbered = column.type == "integer" or (column.type == "real" and column.role == "key")
    return numbered and bool(column.counts) and column.role != "year"


def _parallel(source: Profile, target: Profile) -> bool:
    """Whether these are one column in two tables of one layout, such as a sheet for each month."""
    same_layout = list(source.table.columns) == list(target.table.columns)
    return same_layout and source.name == target.name


def _comparable(source: Profile, target: Profile, dialect: str) -> bool:
    same_storage = source.stored_as_text == target.stored_as_text or dialect == "sqlite"
    if source.table is target.table and target.role not in ("key", "label"):
        return False
    return (source.type == "text") == (target.type == "text") and same_storage


def _is_home(column: Profile) -> bool:
    """Whether this is the table that the column's entity is named for."""
    said = words(column.name)
    qualifier = tuple(word for word in said if word not in _GENERIC)
    return (
        not qualifier
        or names_entity(qualifier, column.table.name)
        or is_own_name(column)
        or is_short_key(column)
    )


def _standing(column: Profile) -> tuple[bool, bool, bool, int, bool, int, int, str]:
    """A total order of targets. One may refer only to a higher one, so inferred joins form no circle."""
    first = column.name == next(iter(column.table.columns))
    return (
        _is_home(column),
        column.is_primary_key,
        column.uniqueness >= 0.95,
        column.distinct,
        first,
        -len(column.table.name),
        len(column.table.columns),
        column.path,
    )


def _names_for(target: Profile) -> set[str]:
    """What a column that refers to this one might be called."""
    said = words(target.name)
    names = set() if _GENERIC.issuperset(said) or target.role == "code" else {"".join(said)}
    if _is_home(target):
        things = {"".join(entity(target.table.name)), entity(target.table.name)[-1]}
        suffixes = {"", said[-1], *(IDENTIFYING | NUMBERING if target.role == "key" else ())}
        names |= {thing + suffix for thing in things for suffix in suffixes}
    return names


def _endings(source: Profile) -> Iterable[str]:
    """The column's name, and that name without words that give a role: `billing_customer_id`."""
    said = words(source.name)
    if source.role == "measure":  # `orders` and `max_orders` count them; `order` may refer to one.
        return [] if source.name.lower().endswith("s") else ["".join(said)]
    if said[0] in IDENTIFYING:
        said = (*said[1:], said[0])
    return ["".join(said[start:]) for start in range(len(said))]


def _shared(engine: Engine, values: list[Cell], target: Profile) -> int:
    if not target.sampled or not values:
        return sum(value in target.counts for value in values)
    name = quote(target.name, engine.dialect)
    marks = ", ".join(placeholder(number + 1, engine.dialect) for number in range(len(values)))
    relation = quote(target.table.name, engine.dialect)
    query = f"SELECT COUNT(DISTINCT {name}) FROM {relation} WHERE {name} IN ({marks})"
    stored: list[Cell] = [str(value) for value in values] if target.stored_as_text else values
    try:
        return int(engine.run(query, stored, REMEMBERED).value[0][0])
    except QueryError:
        return 0
