"""Works out which columns of a view come from a hidden column. Where there is doubt, the whole view does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sqlglot
from sqlglot import exp

Relation = dict[str, bool]
"""The columns of a table or a view, in order, and whether each is hidden."""

_GENERATORS = {"json_each", "json_tree", "json_table", "generate_series", "range", "unnest"}
# These reach columns without naming them.
_UNNAMED_READS = (exp.PositionalColumn, exp.Columns, exp.Pivot, exp.Summarize)


def parse_view(definition: str, dialect: str) -> exp.Query | None:
    try:
        tree = sqlglot.parse_one(definition, read=dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    query = tree.expression if isinstance(tree, exp.Create) else tree
    # SQLite's `x IN name` reads a table.
    if not isinstance(query, exp.Query) or any(test.args.get("field") for test in query.find_all(exp.In)):
        return None
    return query


def exposed_by(
    query: exp.Query, columns: Sequence[str], known: Mapping[str, list[Relation]]
) -> list[str] | None:
    """The columns of a view that may show a hidden one. None if its choice of rows may depend on one."""
    tables = [table for table in query.find_all(exp.Table) if _is_stored(table)]
    if any(table.name.lower() not in known for table in tables):
        return None
    secrets = _Secrets.of(tables, known)
    if not secrets.tables or not any(map(secrets.reached_by, query.walk())):
        return []
    if not isinstance(query, exp.Select) or not _rows_ignore_outputs(query):
        return None
    tainted = [output for output in query.expressions if any(map(secrets.reached_by, output.walk()))]
    # SQLite and DuckDB let the rest of a query use an output by its alias.
    secrets.columns |= {output.alias.lower() for output in tainted if output.alias}
    inside = {id(node) for output in tainted for node in output.walk()}
    if any(secrets.reached_by(node) for node in query.walk() if id(node) not in inside):
        return None
    flags = _output_flags(query, inside, known)
    if flags is None or len(flags) != len(columns):
        return None
    return [column for column, flag in zip(columns, flags, strict=True) if flag]


def _output_flags(
    query: exp.Select, tainted: set[int], known: Mapping[str, list[Relation]]
) -> list[bool] | None:
    """Whether each column of the result is hidden. `tainted` has the ids of the outputs that reach one."""
    flags: list[bool] = []
    for output in query.expressions:
        expanded = _expanded(output, query, known) if output.is_star else [id(output) in tainted]
        if expanded is None:
            return None
        flags += expanded
    return flags


@dataclass
class _Secrets:
    """The tables of one query that have hidden columns, and the names that lead to those columns."""

    tables: list[exp.Table]
    columns: set[str]
    rows: set[str]
    """Names that stand for a whole row of such a table."""

    @classmethod
    def of(cls, tables: list[exp.Table], known: Mapping[str, list[Relation]]) -> "_Secrets":
        secrets = cls([], set(), set())
        for table in tables:
            meanings = known[table.name.lower()]
            if hidden := {name.lower() for each in meanings for name, is_hidden in each.items() if is_hidden}:
                secrets.tables.append(table)
                secrets.columns |= hidden
                secrets.rows |= {table.name.lower(), *(alias.name.lower() for alias in _aliases(table))}
        return secrets

    def reached_by(self, node: exp.Expr) -> bool:
        parent = node.parent
        if isinstance(node, exp.Star):
            if isinstance(parent, exp.Column):
                return parent.table.lower() in self.rows
            return not isinstance(parent, exp.Count) and self._are_read_by(node.parent_select)
        if isinstance(node, exp.Table):
            renamed = any(alias.columns for alias in _aliases(node))
            return renamed and any(node is table for table in self.tables)
        if isinstance(node, exp.Identifier) or (node.is_string and isinstance(parent, exp.Column | exp.Dot)):
            declares = isinstance(parent, exp.Table | exp.TableAlias | exp.Alias)
            qualifies = isinstance(parent, exp.Column) and node.arg_key != "this"
            name = node.name.lower()
            return name in self.columns or (name in self.rows and not declares and not qualifies)
        return isinstance(node, _UNNAMED_READS) or (isinstance(node, exp.Join) and node.method == "NATURAL")

    def _are_read_by(self, select: exp.Select | None) -> bool:
        return any(table.parent_select is select for table in self.tables)


def _aliases(table: exp.Table) -> Iterator[exp.TableAlias]:
    """The table's own alias, and that of each bracketed join around it."""
    node: exp.Expr | None = table
    while node and not isinstance(node, exp.Select):
        if alias := node.args.get("alias"):
            yield alias
        node = node.parent


def _rows_ignore_outputs(query: exp.Select) -> bool:
    """DISTINCT, and grouping or ordering by position, use outputs without naming them."""
    order = query.args.get("order")
    by_position = order and any(
        key.name.lower() == "all" or key.find(exp.Literal) for key in order.expressions
    )
    return not (query.args.get("distinct") or query.args.get("group") or by_position)


def _expanded(star: exp.Expr, query: exp.Select, known: Mapping[str, list[Relation]]) -> list[bool] | None:
    """Whether each column that a star stands for is hidden, if it is a plain star over plain tables."""
    origin, joins = query.args.get("from_"), query.args.get("joins") or []
    bare = star.this if isinstance(star, exp.Column) else star
    if not origin or any(bare.args.values()) or any(join.args.get("using") for join in joins):
        return None
    sources = [origin.this, *(join.this for join in joins)]
    if isinstance(star, exp.Column):
        sources = [source for source in sources if source.alias_or_name.lower() == star.table.lower()]
    flags: list[bool] = []
    for source in sources:
        if not isinstance(source, exp.Table) or not _is_stored(source):
            return None
        relation, *namesakes = known[source.name.lower()]
        if any(list(other.items()) != list(relation.items()) for other in namesakes):
            relation = dict.fromkeys(relation, True)
        flags += relation.values()
    return flags


def _is_stored(table: exp.Table) -> bool:
    """Whether this reads stored rows, and not those of a WITH clause or of a harmless function."""
    if isinstance(function := table.this, exp.Func):
        name = function.name if isinstance(function, exp.Anonymous) else function.sql_name()
        return name.lower() not in _GENERATORS and not isinstance(function, exp.GenerateSeries)
    return bool(table.db) or table.name.lower() not in _common_tables_above(table)


def _common_tables_above(node: exp.Expr) -> set[str]:
    """The names that WITH clauses define for this part of a query."""
    names = set()
    while parent := node.parent:
        siblings = parent.expressions[: node.index] if parent.key == "with" else []
        in_scope = siblings if node.key in ("with", "cte") else getattr(parent, "ctes", [])
        names |= {each.alias.lower() for each in in_scope}
        node = parent
    return names
