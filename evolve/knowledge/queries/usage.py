"""Finds the joins and the standing filters that known-good queries use."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlglot import exp

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.knowledge.checking import check
from evolve.knowledge.keys import is_unique
from evolve.knowledge.statements import in_words
from evolve.knowledge.suggesting import both_figures
from evolve.sources.database import DatabaseSource
from evolve.sources.protocol import Column, QueryError, Table
from evolve.store.forms import Filter, Reference
from evolve.store.records import Note, key_of
from evolve.tools.queries import ParsedQuery

AUTHOR = "queries"
_FEWEST_SHARING = 2

Place = tuple[Table, Column]
Use = tuple[ParsedQuery, Mapping[str, Any]]
"""A query, and the values that its question names. Those are what it asks about, and no rule."""


def missing_joins(env: Environment, source: DatabaseSource, uses: Sequence[Use]) -> Iterator[Note]:
    """A join counts only if it leads to one row."""
    found = {_path(pairs): pairs for query, _ in uses for pairs in _joins(query)}
    taken = {(join.table, join.column) for join in source.survey().joins if join.declared and not join.also}
    known = {frozenset(_ends(j.table, j.target_table, j.pairs())) for j in source.survey().joins}
    for path, pairs in found.items():
        if frozenset(path) in known or all(own.domain == other.domain for (_, own), (_, other) in pairs):
            continue
        if any(column.type == "real" and column.role == "measure" for pair in pairs for _, column in pair):
            continue
        own, other = ([pair[side] for pair in pairs] for side in (0, 1))
        # Where both sides are unique, the target is the one with a key, or with more values.
        for one, target in sorted([(own, other), (other, own)], key=lambda way: _standing(way[0])):
            form = Reference(
                table=one[0][0].name, columns=[column.name for _, column in one],
                target=target[0][0].name, target_columns=[column.name for _, column in target],
            )  # fmt: skip
            with suppress(InputError, QueryError):
                is_free = len(pairs) > 1 or (form.table, form.columns[0]) not in taken
                if is_free and is_unique(source, form.target, form.target_columns):
                    note = _note(env, form, in_words(env.catalog.prompts, form))
                    note.evidence = check(env, note)
                    taken |= {(form.table, form.columns[0])} if len(pairs) == 1 else set()
                    yield note
                    break


def shared_filters(env: Environment, uses: Sequence[Use]) -> Iterator[Note]:
    """A proposal for each condition that most of the queries on a table have, and that leaves rows out."""
    readers, sharers = Counter[str](), Counter[tuple[str, str]]()
    for query, asked in uses:
        readers.update(query.reads())
        sharers.update(dict.fromkeys(_filters(query, asked), 1))
    open_already = [n for n in env.store.each(Note, env.name) if isinstance(n.form, Filter)]
    for (table, sql), count in sharers.items():
        if count < _FEWEST_SHARING or 2 * count <= readers[table]:
            continue
        form = Filter(table=table, sql=sql)
        reason = f"{count} of the {readers[table]} known queries on {table} share a condition."
        note = _note(env, form, f"{reason} If this is accepted, {in_words(env.catalog.prompts, form)}")
        with suppress(InputError, QueryError):
            figures, evidence = both_figures(env, form), check(env, note)
            # The same rule may have been proposed, or refused, in other words.
            is_known = any(
                each.evidence.startswith(figures) and _same_rows(env, form, each.form)
                for each in open_already
            )
            if not (is_known or evidence.startswith("It leaves out 0 ")):
                note.status, note.evidence = "proposed", f"{figures} {evidence}"
                yield note


def _same_rows(env: Environment, form: Filter, other: object) -> bool:
    assert isinstance(other, Filter)
    both = Filter(table=form.table, sql=f"({form.sql}) AND ({other.sql})")
    return both_figures(env, both) == both_figures(env, form)


def _note(env: Environment, form: Filter | Reference, text: str) -> Note:
    return Note(
        id=key_of(env.name, AUTHOR, form.model_dump())[:8], source=env.name, text=text, author=AUTHOR,
        kind="rule" if isinstance(form, Filter) else "view", form=form,
    )  # fmt: skip


def _conditions(select: Any) -> Iterator[Any]:
    """Each part of its WHERE and its ONs that must hold on its own."""
    where = select.args.get("where")
    waiting = [where and where.this, *(join.args.get("on") for join in select.args.get("joins") or [])]
    for node in filter(None, waiting):
        if isinstance(node := node.unnest(), exp.And):
            waiting += [node.this, node.expression]
        else:
            yield node


def _joins(query: ParsedQuery) -> Iterator[list[tuple[Place, Place]]]:
    for select in query.tree.find_all(exp.Select):
        equal = [(each.this, each.expression) for each in _conditions(select) if isinstance(each, exp.EQ)]
        for join in select.args.get("joins") or []:
            for name in join.args.get("using") or []:
                equal.append((exp.column(name.name), exp.column(name.name, join.this.alias_or_name)))
                equal[-1][0].parent = equal[-1][1].parent = join
        between: dict[tuple[str, ...], list[tuple[Place, Place]]] = defaultdict(list)
        for sides in equal:
            placed = [(c, at) for c in sides if isinstance(c, exp.Column) and (at := query.place(c))]
            ends = sorted(((c.table or at[0].name, at) for c, at in placed), key=lambda end: end[0])
            if len(ends) == 2 and ends[0][0] != ends[1][0]:
                between[ends[0][0], ends[1][0]].append((ends[0][1], ends[1][1]))
        yield from between.values()


def _filters(query: ParsedQuery, asked: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each table with a condition on it alone, spelt the same way whatever the query's aliases."""
    named = set(map(str, asked.values()))
    for select in query.tree.find_all(exp.Select):
        for node in _conditions(select):
            columns = list(node.find_all(exp.Column))
            places = [at for each in columns if (at := query.place(each))]
            is_own = len(places) == len(columns) and len({at[0].name for at in places}) == 1
            if not is_own or len({each.table for each in columns}) > 1 or node.find(exp.Select):
                continue
            if named.isdisjoint(each.name for each in node.find_all(exp.Literal)):
                plain = exp.paren(node)
                for each, (_, column) in zip(list(plain.find_all(exp.Column)), places, strict=True):
                    each.replace(exp.column(column.name, quoted=each.this.quoted))
                for part in plain.walk():
                    part.comments = None
                yield places[0][0].name, query.sql(plain.this)


def _standing(side: Sequence[Place]) -> tuple[bool, int]:
    table, column = side[0]
    return table.primary_key == [each.name for _, each in side], column.distinct


def _path(pairs: Sequence[tuple[Place, Place]]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((table.name, column.name) for pair in pairs for table, column in pair))


def _ends(table: str, target: str, pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [end for own, other in pairs for end in ((table, own), (target, other))]
