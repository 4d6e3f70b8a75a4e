"""The survey of a database, from its catalog and its rows."""

import heapq
from dataclasses import replace

from evolve.sources.engines.protocol import Declaration, Engine
from evolve.sources.protocol import Cell, Column, Join, QueryError, Table
from evolve.sources.survey.joins import Key, References, declared_keys, domain, infer_references
from evolve.sources.survey.profiles import CLIP, Profile, TableProfile, profile_table
from evolve.sources.survey.roles import assign_roles, choose_label


def survey_tables(
    engine: Engine, catalog: list[Declaration], read: dict[str, TableProfile]
) -> tuple[list[Table], list[Join], list[str]]:
    """The tables, their joins, and warnings about what could not be read in full.

    `read` has the profiles of the tables that need not be read again, and gains the rest.
    """
    profiles, warnings = _profile_all(engine, catalog, read)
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
    return [_table(table, references) for table in profiles], joins, warnings


def _profile_all(
    engine: Engine, catalog: list[Declaration], read: dict[str, TableProfile]
) -> tuple[list[TableProfile], list[str]]:
    profiles, warnings = [], []
    for table in catalog:
        try:
            profile = read[table.name] = read.get(table.name) or profile_table(engine, table)
        except QueryError as error:
            warnings.append(f"{table.name} is left out: {error}")
            continue
        # Notes may have given the table keys since it was read.
        columns = [replace(column, table=table) for column in profile.columns]
        profiles.append(replace(profile, declaration=table, columns=columns))
        warnings += table.warnings
        if profile.estimated:
            warnings.append(f"{table.name} is large: its figures are estimated from a sample.")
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


def _table(table: TableProfile, references: References) -> Table:
    columns = [
        Column(
            name=column.name,
            type=column.type,
            role=column.role,
            domain=domain(column, references).path,
            distinct=column.distinct,
            nulls=column.nulls,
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
