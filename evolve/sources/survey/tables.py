"""The survey of a database, from its catalog and its rows."""

import heapq
from collections.abc import Callable

from pydantic import BaseModel

from evolve.sources.engines.protocol import Declaration, Engine
from evolve.sources.protocol import Cell, Column, Join, QueryError, Table
from evolve.sources.survey.joins import Key, References, declared_keys, domain, infer_references
from evolve.sources.survey.profiles import CLIP, LARGE_ROWS, Profile, TableProfile
from evolve.sources.survey.roles import assign_roles, choose_label


class Surveyed(BaseModel):
    """What reading a database's rows shows, before any note describes it."""

    tables: list[Table]
    joins: list[Join]
    warnings: list[str]
    """About what could not be read in full."""
    values: dict[str, list[Cell]]
    """By `table.column`, all the values of the text columns of large tables that have only a few."""


def survey_tables(
    engine: Engine, catalog: list[Declaration], profile: Callable[[Declaration], TableProfile]
) -> Surveyed:
    profiles, warnings = _profile_all(catalog, profile)
    declared = declared_keys(profiles)
    references = dict(key[0] for key in declared if len(key) == 1)
    composite = {pair for key in declared if len(key) > 1 for pair in key}
    for table in profiles:
        assign_roles(table.columns)
        _mark_keys(table, references)
        if not _extends_another(table, references):
            choose_label(table.columns)
    inferred = infer_references(
        engine, [column for table in profiles for column in table.columns], references
    )
    references |= inferred
    for table in profiles:
        _mark_keys(table, references)
    for column in (column for pair in composite for column in pair if column.role == "measure"):
        column.role = "key"
    joins = [_join(_telling_first(key, declared), declared=True) for key in declared]
    joins += [_join((pair,), declared=False) for pair in inferred.items() if pair not in composite]
    few = [each for table in profiles for each in table.columns if each.complete and each.type == "text"]
    return Surveyed(
        tables=[_table(table, references, engine.dialect in ("postgres", "mysql")) for table in profiles],
        joins=joins,
        warnings=warnings,
        values={each.path: sorted(each.counts, key=str) for each in few},
    )


def _profile_all(
    catalog: list[Declaration], profile: Callable[[Declaration], TableProfile]
) -> tuple[list[TableProfile], list[str]]:
    profiles, warnings = [], []
    for table in catalog:
        try:
            profiles.append(read := profile(table))
        except QueryError as error:
            warnings.append(f"{table.name} is left out: {error}")
            continue
        warnings += table.warnings
        if read.estimated:
            warnings.append(f"{table.name} is large: its {read.estimated} are estimated from a sample.")
    return profiles, warnings


def _extends_another(table: TableProfile, references: References) -> bool:
    """Whether each row adds detail to a row elsewhere, and so goes by that row's name."""
    return any(column in references and column.uniqueness == 1 for column in table.columns[:1])


def _mark_keys(table: TableProfile, references: References) -> None:
    for column in table.columns:
        if column in references and column.role not in ("year", "date"):
            column.role = "key"


def _telling_first(key: Key, declared: list[Key]) -> Key:
    """Put first the column that best stands for the key: one that other keys lack, with many values."""
    if len(key) == 1:
        return key
    shared = {column for other in declared if other != key for column, _ in other}
    return tuple(sorted(key, key=lambda pair: (pair[0] in shared, -pair[0].distinct)))


def _join(key: Key, declared: bool) -> Join:
    (source, target), *rest = key
    return Join(
        table=source.table.name,
        column=source.name,
        target_table=target.table.name,
        target_column=target.name,
        declared=declared,
        also=[(one.name, other.name) for one, other in rest],
    )


def _table(table: TableProfile, references: References, is_served: bool) -> Table:
    required = {*table.declaration.required, *table.declaration.primary_key}
    columns = [
        Column(
            name=column.name,
            type=column.type,
            role=column.role,
            domain=domain(column, references).path,
            distinct=column.distinct,
            nulls=column.nulls,
            unconstrained=(is_served or table.rows > LARGE_ROWS) and column.name not in required,
            low=column.low,
            high=column.high,
            examples=_examples(column),
            stored_as_text=column.stored_as_text,
        )
        for column in table.columns
    ]
    return Table(
        name=table.declaration.name,
        columns=columns,
        rows=table.rows,
        sample=table.sample,
        primary_key=table.declaration.primary_key,
    )


def _examples(column: Profile) -> list[Cell]:
    """Values that a query could use as they are: not blank, and not clipped."""
    usable = (value for value in column.counts if str(value).strip() and len(str(value)) < CLIP)
    return heapq.nlargest(20, usable, key=column.counts.__getitem__)
