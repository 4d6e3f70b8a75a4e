"""Ties a value to the key that its role picks, as "to" does in "the trips to Lyon"."""

from dataclasses import replace
from itertools import product

from evolve.answering.composer.parts import Part
from evolve.answering.composer.sentence import Word
from evolve.linking.roles import Key, Roles
from evolve.query.schema import Schema
from evolve.query.tree import Place


def with_roles(roles: Roles, schema: Schema, words: list[Word], pieces: list[Part]) -> list[Part]:
    """The pieces, with a test in the place of each value that has a role."""
    spelt, values = [word.text for word in words], [each for each in pieces if each.kind == "value"]
    taken = {at for each in values if not each.features.get("typo") for at in range(each.first, each.after)}
    named = {
        each.table for each in pieces if each.kind in ("thing", "field") and "unsaid" not in each.features
    }
    tests, replaced = [], []
    for keys, value in product(roles.groups, values):
        table = keys[0].table
        assert value.place
        is_own = value.table == table and any(key.column == value.place.column for key in keys)
        is_asked_about = table in named or len(schema.tables) == 1
        if not is_asked_about or not (is_own or _is_beyond(schema, keys[0], value.table)):
            continue
        if role := roles.of_value(keys, spelt, value.first, value.after, value.place.column, taken):
            test = Part(
                "test", role.first, role.after, Place(table, role.key.column), "equals", "", value.values
            )
            if not is_own:
                link = next(key for key in schema.joins.keys_of(table) if key.column == role.key.column)
                test = replace(test, through=(link, value.place))
            tests.append(replace(test, features=value.features, has_role=True))
            replaced.append(value)
    return [*(each for each in pieces if each not in replaced), *tests]


def _is_beyond(schema: Schema, key: Key, table: str) -> bool:
    """Whether the table is the key's target, or one that its target refers to."""
    if not key.target or key.target == key.table:
        return table == key.target
    return (
        table in (key.target, *(each.other_table for each in schema.joins.keys_of(key.target)))
        and table != key.table
    )
