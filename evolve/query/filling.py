"""Fills in the joins that a model's query leaves out, so that it can name a column of any related table."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from sqlglot import exp

from evolve.query.doubling import Grain, conjuncts, is_changed_by_repeats
from evolve.query.lookups import Lookups
from evolve.query.tree import Link, Path
from evolve.query.ways import Ways
from evolve.sources.dialects import quote
from evolve.sources.protocol import Survey, Table
from evolve.tools.queries import ParsedQuery


class _UnclearError(Exception):
    """The query cannot be completed in one clear way, or not without repeating what it adds up."""


def filled_in(sql: str, survey: Survey, lookups: Lookups, ways: Ways) -> str:
    """The query with the joins that its columns need. If it needs none, or they are unclear, as it was."""
    query = ParsedQuery(sql, survey)
    if not query.is_parsed:
        return sql
    try:
        return query.sql() if _Filler(query, survey, lookups, ways).fill() else sql
    except (_UnclearError, RecursionError):
        return sql


@dataclass
class _Fetch:
    """A column of the query, and the way from one of the query's tables to the column that it stands for."""

    node: Any
    start: str
    path: Path
    column: str


class _Select:
    """One SELECT, and the tables in it by their aliases in lower case. A subquery has None."""

    def __init__(self, node: Any, query: ParsedQuery) -> None:
        self.node = node
        first = next((each for each in node.iter_expressions() if isinstance(each, exp.From)), None)
        self.joins = list(node.args.get("joins") or [])
        named = [each.this for each in (first, *self.joins) if each]
        self.sources = {source.alias_or_name.lower(): source for source in named}
        clauses = {clause.alias.lower(): clause for clause in query.tree.find_all(exp.CTE)}
        self.tables: dict[str, Table | None] = {}
        self._columns: dict[str, set[str]] = {}
        for alias, source in self.sources.items():
            made = clauses.get(source.name.lower(), source) if isinstance(source, exp.Table) else source
            table = self.tables[alias] = query.table(made) if isinstance(made, exp.Table) else None
            if table:
                self._columns[alias] = {column.name.lower() for column in table.columns}
            else:
                selected = made.this.named_selects if isinstance(made.this, exp.Query) else ["*"]
                self._columns[alias] = {name.lower() for name in made.alias_column_names or selected}
        self.own = list(self.sources)
        """The aliases that the model wrote, and those that its own joins were mended with."""
        self.missing: list[Any] = []

    def holders(self, name: str) -> list[str]:
        """The aliases that have the column, or may have it."""
        return [alias for alias, columns in self._columns.items() if columns & {name.lower(), "*"}]

    def starts(self, aliases: list[str]) -> dict[str, str]:
        return {alias: table.name for alias in aliases if (table := self.tables[alias])}

    def is_output(self, column: Any) -> bool:
        """Whether the name is one that this SELECT gives to something else."""
        given = (each for each in self.node.selects if each.alias.lower() == column.name.lower())
        return any(all(part is not column for part in each.walk()) for each in given)


class _Filler:
    """Changes one query's tree in place."""

    def __init__(self, query: ParsedQuery, survey: Survey, lookups: Lookups, ways: Ways) -> None:
        self._tree, self._survey, self._lookups, self._ways = query.tree, survey, lookups, ways
        self._selects = {id(node): _Select(node, query) for node in self._tree.find_all(exp.Select)}
        self._taken = {alias for select in self._selects.values() for alias in select.sources}
        self._taken |= {clause.alias.lower() for clause in self._tree.find_all(exp.CTE)}
        self._homes: dict[int, str] = {}
        """The alias of each column's table, by the `id` of its node."""
        self._bare: list[tuple[Any, Any]] = []
        """Each column that names no table, with its table's node, or None if no one table has it."""
        self._added: set[str] = set()
        """The columns of all the tables that were added."""
        self._columns = list(self._tree.find_all(exp.Column))

    def fill(self) -> bool:
        """Whether anything was missing."""
        for column in self._columns:
            if not column.is_star:
                self._resolve(column)
        for select in self._selects.values():
            tests = (part for join in select.joins for part in conjuncts(join.args.get("on")))
            select.missing += [test.this for test in tests if self._joins_wrong_keys(select, test)]
        lacking = [select for select in self._selects.values() if select.missing]
        for select in lacking:
            self._complete(select)
        for column, source in self._bare:
            if column.name.lower() not in self._added:
                continue
            if source is not None and source.alias_or_name:
                column.set("table", _alias(source))
            elif not isinstance(column.parent, exp.Ordered) and any(
                e in lacking for e in self._visible(column)
            ):
                raise _UnclearError
        return bool(lacking)

    def _resolve(self, column: Any) -> None:
        """Note the table that has the column, or else the SELECT that must fetch it."""
        if not (visible := list(self._visible(column))):
            return
        owner, name = column.table.lower(), column.name
        for select in visible:
            holders = [alias for alias in select.holders(name) if owner in ("", alias)]
            if (
                not owner
                and select.is_output(column)
                and (not holders or isinstance(column.parent, exp.Ordered))
            ):
                self._bare.append((column, None))
                return
            if holders:
                self._homes[id(column)] = holders[0]
                if not owner:
                    self._bare.append((column, select.sources[holders[0]] if len(holders) == 1 else None))
                return
            # A name that the table looks up is its own, though an outer query may have one like it.
            if owner in select.sources or (not owner and self._looked_up(select, select.own, column)):
                select.missing.append(column)
                return
        visible[0].missing.append(column)

    def _joins_wrong_keys(self, select: _Select, test: Any) -> bool:
        places = [
            (table.name, column.name)
            for side in (test.iter_expressions() if _is_join_condition(test) else ())
            if (table := select.tables.get(self._homes.get(id(side), "")))
            for column in table.columns
            if column.name.lower() == side.name.lower()
        ]
        return len(places) == 2 and self._ways.are_apart(*places)

    def _visible(self, column: Any) -> Iterator[_Select]:
        """The SELECTs whose tables the column can name, from the innermost."""
        if not isinstance(node := column.find_ancestor(exp.Select, exp.SetOperation), exp.Select):
            return
        is_table = False
        while node is not None:
            if isinstance(node, exp.Select):
                yield from () if is_table else [self._selects[id(node)]]
                is_table = False
            is_table |= _is_table(node)
            node = node.parent

    def _complete(self, select: _Select) -> None:
        stars = [star for star in select.node.selects if isinstance(star, exp.Star)]
        written, before = [_alias(source) for source in select.sources.values()], len(select.sources)
        self._mend_joins(select)
        branches: dict[tuple[str, Path], list[_Fetch]] = defaultdict(list)
        for column in select.missing:
            fetch = self._fetch(select, column)
            branches[fetch.start, fetch.path[:1]].append(fetch)
        fetched: dict[int, list[str]] = {}
        for fetches in branches.values():
            if not self._as_condition(select, fetches):
                fetched |= self._join(select, select.node, fetches)
        if stars and len(select.sources) > before:
            if any(join.args.get("using") or join.method for join in select.joins):
                raise _UnclearError
            for star in stars:
                star.replace([exp.Column(this=exp.Star(), table=alias.copy()) for alias in written])
        self._keep_sums(select, fetched)

    def _mend_joins(self, select: _Select) -> None:
        """A join on a column that is not there, or on keys of different things, follows the keys instead."""
        joins, earlier = [], select.own[:1]
        for join in select.joins:
            alias, parts = join.this.alias_or_name.lower(), conjuncts(join.args.get("on"))
            lacking = [part for part in parts if _among(part, select.missing)]
            broken = [part for part in lacking if _is_join_condition(part)]
            kept = [part for part in parts if all(part is not each for each in lacking)]
            if moved := [part for part in lacking if not _is_join_condition(part)]:
                if join.side:
                    raise _UnclearError
                select.node.where(*moved, copy=False)
            if broken:
                select.missing = [
                    each for each in select.missing if not any(_among(b, [each]) for b in broken)
                ]
                table = select.tables[alias]
                way = table and self._ways.clear(select.starts(earlier), [table.name])
                named = select.starts(select.own).values()
                if not (way and way[1]) or any(link.table in named for link in way[1][1:]):
                    raise _UnclearError
                near, path = way
                for link in path[:-1]:
                    bridge, near = self._joined(select, near, link, join.side)
                    joins.append(bridge)
                    select.own.append(near)
                    earlier.append(near)
                kept.insert(0, self._condition(select, near, path[-1], alias))
            if lacking:
                join.set("on", exp.and_(*kept, copy=False) if kept else exp.true())
            joins.append(join)
            earlier.append(alias)
        select.node.set("joins", joins)

    def _fetch(self, select: _Select, column: Any) -> _Fetch:
        owner, name = column.table.lower(), column.name.lower()
        if looked_up := self._looked_up(select, [owner] if owner in select.sources else select.own, column):
            nearest = [each for each in looked_up if len(each.path) == min(len(e.path) for e in looked_up)]
            if len(nearest) > 1:
                raise _UnclearError
            return nearest[0]
        owners = {t.name: c.name for t in self._survey.tables for c in t.columns if c.name.lower() == name}
        if named := {table: own for table, own in owners.items() if table.lower() == owner}:
            owners = named
        elif len(owners) > 1 and owner and owner not in select.sources:
            raise _UnclearError
        if not (way := self._ways.clear(select.starts(select.own), owners)):
            raise _UnclearError
        start, path = way
        table = self._survey.table(path[-1].other_table if path else select.starts([start])[start])
        if len(owners) > 1 and table.primary_key == [owners[table.name]]:
            raise _UnclearError  # Most tables have an `id`, and each means its own.
        return _Fetch(column, start, path, owners[table.name])

    def _looked_up(self, select: _Select, aliases: list[str], column: Any) -> list[_Fetch]:
        return [
            _Fetch(column, alias, lookup.path, lookup.column.name)
            for alias, table in select.starts(aliases).items()
            for lookup in self._lookups[table]
            if lookup.name.lower() == column.name.lower()
        ]

    def _as_condition(self, select: _Select, fetches: list[_Fetch]) -> bool:
        """Columns of many rows that are only tested become an IN, which keeps each row of the query once."""
        where, nodes, first = select.node.args.get("where"), [each.node for each in fetches], fetches[0]
        if not any(self._ways.multiplies(each.path) for each in fetches):
            return False
        parts = conjuncts(where and where.this)
        tests = [part for part in parts if _among(part, nodes)]
        if any(not isinstance(test.parent, exp.Not) for each in tests for test in each.find_all(exp.Is)):
            raise _UnclearError  # It may ask for the rows that meet none, which a join would drop.
        tested = [c for test in tests for c in test.find_all(exp.Column) if c.parent_select is select.node]
        if first.path[0].also or sorted(map(id, tested)) != sorted(map(id, nodes)):
            return False
        link, inside = first.path[0], _Select(exp.Select(), ParsedQuery("", self._survey))
        source, alias = self._new_source(inside, link.other_table)
        inside.node.select(self._column(inside, alias, link.other_column), copy=False).from_(
            source, copy=False
        )
        rest = [part for part in parts if all(part is not test for test in tests)]
        self._join(inside, inside.node, [_Fetch(f.node, alias, f.path[1:], f.column) for f in fetches])
        inside.node.where(*tests, copy=False)
        test = exp.In(
            this=self._column(select, first.start, link.column), query=exp.Subquery(this=inside.node)
        )
        where.set("this", exp.and_(*rest, test, copy=False))
        return True

    def _join(self, select: _Select, node: Any, fetches: list[_Fetch]) -> dict[int, list[str]]:
        """Join the tables of one branch, and give the aliases on the way to each column."""
        multiplies = any(self._ways.multiplies(each.path) for each in fetches)
        # A row with nothing to look up stays, and so does one with nothing to count.
        is_outer = not multiplies or all(each.node.find_ancestor(exp.Count) for each in fetches)
        aliases: dict[Path, str] = {(): fetches[0].start}
        passed = {}
        for fetch in fetches:
            steps = [fetch.path[: end + 1] for end in range(len(fetch.path))]
            for step in steps:
                if step not in aliases:
                    side = "LEFT" if is_outer or not self._ways.multiplies(step[-1:]) else ""
                    join, aliases[step] = self._joined(select, aliases[step[:-1]], step[-1], side)
                    node.append("joins", join)
            column, alias = fetch.node, aliases[fetch.path]
            if column.parent is node and column.name.lower() != fetch.column.lower():
                named = column.replace(exp.Alias(alias=column.this.copy()))
                named.set("this", column)
            column.set("this", self._name(fetch.column))
            column.set("table", _alias(select.sources[alias]))
            column.set("db", None)
            self._homes[id(column)] = alias
            passed[id(column)] = [aliases[step] for step in steps]
        return passed

    def _keep_sums(self, select: _Select, fetched: dict[int, list[str]]) -> None:
        """Refuse if an amount would be added twice. A count of rows that are repeated counts their keys."""
        grain = Grain(select.node, select.tables, self._homes)
        aggregates = list(filter(is_changed_by_repeats, self._tree.walk()))
        for aggregate in (each for each in aggregates if each.parent_select is select.node):
            values = [each for each in aggregate.iter_expressions() if not isinstance(each, exp.Star)]
            if not isinstance(aggregate, exp.Count):
                if not all(grain.adds_once(value, select.own) for value in values):
                    raise _UnclearError
            elif not grain.keeps_once([*select.own, *fetched.get(id(aggregate.this), [])]):
                self._count_keys(select, aggregate)
        is_added_later = any(each.parent_select is not select.node for each in aggregates)
        if is_added_later and any(map(_is_table, _upwards(select.node))):
            if not grain.keeps_once(select.own):
                raise _UnclearError
            for value in (each.unalias() for each in select.node.selects if not each.find(exp.AggFunc)):
                if self._has_amounts(select, value) and not grain.adds_once(value, select.own):
                    raise _UnclearError

    def _count_keys(self, select: _Select, counting: Any) -> None:
        (alias, *others), counted = select.own, counting.this
        table = select.tables[alias]
        if others or not table or len(table.primary_key) != 1:
            raise _UnclearError
        full = {column.name.lower() for column in table.columns if not column.nulls}
        is_own = self._homes.get(id(counted)) == alias and counted.name.lower() in full
        if not (is_own or isinstance(counted, exp.Star)):
            raise _UnclearError
        counting.set("this", exp.Distinct(expressions=[self._column(select, alias, table.primary_key[0])]))

    def _has_amounts(self, select: _Select, value: Any) -> bool:
        return any(
            column.name.lower() == node.name.lower()
            and column.type in ("integer", "real")
            and column.role != "key"
            for node in value.find_all(exp.Column)
            if (table := select.tables.get(self._homes.get(id(node), "")))
            for column in table.columns
        )

    def _joined(self, select: _Select, near: str, link: Link, side: str) -> tuple[Any, str]:
        source, alias = self._new_source(select, link.other_table)
        return exp.Join(this=source, on=self._condition(select, near, link, alias), side=side or None), alias

    def _new_source(self, select: _Select, name: str) -> tuple[Any, str]:
        table = self._survey.table(name)
        aliases = (name if number == 1 else f"{name}_{number}" for number in count(1))
        alias = next(each for each in aliases if each.lower() not in self._taken)
        source = exp.Table(this=self._name(name))
        if alias != name:
            source.set("alias", exp.TableAlias(this=self._name(alias)))
        self._taken.add(alias := alias.lower())
        self._added.update(column.name.lower() for column in table.columns)
        select.sources[alias], select.tables[alias] = source, table
        return source, alias

    def _condition(self, select: _Select, near: str, link: Link, far: str) -> Any:
        tests = [
            exp.EQ(this=self._column(select, near, own), expression=self._column(select, far, other))
            for own, other in link.pairs
        ]
        return exp.and_(*tests, copy=False)

    def _column(self, select: _Select, alias: str, name: str) -> Any:
        self._columns.append(column := exp.Column(this=self._name(name), table=_alias(select.sources[alias])))
        self._homes[id(column)] = alias
        return column

    def _name(self, name: str) -> Any:
        return exp.Identifier(this=name, quoted=quote(name, self._survey.dialect) != name)


def _alias(source: Any) -> Any:
    """The identifier by which a query's columns name this table."""
    named = source.args.get("alias") or source
    if not isinstance(named.this, exp.Identifier):
        raise _UnclearError
    return named.this.copy()


def _among(part: Any, columns: list[Any]) -> bool:
    return any(node is column for node in part.find_all(exp.Column) for column in columns)


def _is_join_condition(part: Any) -> bool:
    return isinstance(part, exp.EQ) and all(isinstance(side, exp.Column) for side in part.iter_expressions())


def _is_table(node: Any) -> bool:
    """Whether the node stands where a query names a table."""
    return isinstance(node.parent, exp.CTE | exp.From | exp.Join) and node.arg_key == "this"


def _upwards(node: Any) -> Iterator[Any]:
    while node is not None:
        yield node
        node = node.parent
