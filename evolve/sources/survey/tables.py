"""The survey of a database, from its catalog and its rows."""

import heapq

from evolve.sources.engines.protocol import Declaration, Engine
from evolve.sources.protocol import Cell, Column, Join, QueryError, Table
from evolve.sources.survey.joins import References, declared_references, domain, infer_references
from evolve.sources.survey.profiles import CLIP, Profile, TableProfile, profile_table
from evolve.sources.survey.roles import assign_roles, choose_label


def survey_tables(engine: Engine, catalog: list[Declaration]) -> tuple[list[Table], list[Join], list[str]]:
    """The tables, their joins, and warnings about what could not be read in full."""
    profiles, warnings = _profile_all(engine, catalog)
    declared = declared_references(profiles)
    references = dict(declared)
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
    joins = [_join(source, target, declared=True) for source, target in declared]
    joins += [_join(source, target, declared=False) for source, target in inferred.items()]
    return [_table(table, references) for table in profiles], joins, warnings


def _profile_all(engine: Engine, catalog: list[Declaration]) -> tuple[list[TableProfile], list[str]]:
    profiles, warnings = [], []
    for table in catalog:
        try:
            profile = profile_table(engine, table)
        except QueryError as error:
            warnings.append(f"{table.name} is left out: {error}")
            continue
        profiles.append(profile)
        if profile.estimated:
            warnings.append(f"{table.name} is large: its figures are estimated from a sample.")
        warnings += [
            f"{table.name} refers to {key.target_table} by ({', '.join(key.columns)}) together, "
            "which is not listed among the joins."
            for key in table.foreign_keys
            if len(key.columns) > 1
        ]
    return profiles, warnings


def _extends_another(table: TableProfile, references: References) -> bool:
    """Whether each row adds detail to a row elsewhere, and so goes by that row's name."""
    return any(column in references and column.uniqueness == 1 for column in table.columns[:1])


def _mark_keys(table: TableProfile, references: References) -> None:
    for column in table.columns:
        if column in references and column.role not in ("year", "date"):
            column.role = "key"


def _join(source: Profile, target: Profile, declared: bool) -> Join:
    return Join(
        table=source.table.name,
        column=source.name,
        target_table=target.table.name,
        target_column=target.name,
        declared=declared,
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
