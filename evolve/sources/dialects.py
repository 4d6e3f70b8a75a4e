"""Where the engines' SQL differs. Dialects go by sqlglot's names."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

_PLAIN = re.compile(r"[^\W\d]\w*")
_PLAIN_FOLDED = re.compile(r"[a-z_][a-z0-9_]*")
_WITH = re.compile(r"(?is)(?:\s|--[^\n]*+|/\*.*?\*/)*+WITH\b(?:\s+RECURSIVE\b)?")

# Tests hold these against each engine's own list of keywords.
_RESERVED_EVERYWHERE = """
    all and as case cast check collate constraint create current_date current_time current_timestamp default
    deferrable distinct else except false foreign from group having in intersect into is isnull join limit
    not notnull null on or order primary references returning select table then to true union unique using
    when where with cross full inner left natural outer right like
"""
_RESERVED_BY_POSTGRES = """
    analyse analyze any array asc asymmetric authorization binary both collation column concurrently
    current_catalog current_role current_schema current_user desc do end fetch for freeze grant ilike
    initially lateral leading localtime localtimestamp offset only overlaps placing session_user similar some
    symmetric system_user tablesample trailing user variadic verbose window
"""
_RESERVED = {
    "sqlite": """
        add alter autoincrement between commit delete drop escape exists glob index indexed insert match
        nothing raise recursive regexp set transaction update values
    """,
    "postgres": _RESERVED_BY_POSTGRES,
    "mysql": """
        accessible add alter analyze asc asensitive before between bigint binary blob both by call cascade
        change char character column condition continue convert current_role current_user cursor databases
        day_hour day_microsecond day_minute day_second dec decimal declare delayed delete delete_domain_id
        desc describe deterministic distinctrow div do_domain_ids double drop dual each elseif enclosed
        escaped exists exit explain fetch float float4 float8 for force fulltext grant high_priority
        hour_microsecond hour_minute hour_second if ignore ignore_domain_ids index infile inout insensitive
        insert int int1 int2 int3 int4 int8 integer interval iterate key keys kill leading leave linear lines
        load localtime localtimestamp lock long longblob longtext loop low_priority master_demote_to_replica
        master_demote_to_slave master_ssl_verify_server_cert match maxvalue mediumblob mediumint mediumtext
        middleint minute_microsecond minute_second mod modifies no_write_to_binlog numeric offset optimize
        optionally out outfile over page_checksum parse_vcol_expr partition portion precision procedure purge
        range read read_write reads real recursive ref_system_id regexp release rename repeat replace require
        resignal restrict return revoke rlike row_number rows schemas second_microsecond sensitive separator
        set show signal smallint spatial specific sql sql_big_result sql_buffer_result sql_cache
        sql_calc_found_rows sql_no_cache sql_small_result sqlexception sqlstate sqlwarning ssl starting
        stats_auto_recalc stats_persistent stats_sample_pages straight_join terminated tinyblob tinyint
        tinytext trailing trigger undo unlock unsigned update usage use utc_date utc_time utc_timestamp value
        values varbinary varchar varcharacter varying vector while window write xor year_month zerofill
        cube cume_dist database dense_rank empty external first_value function generated get grouping groups
        io_after_gtids io_before_gtids json_table lag last_value lateral lead library manual master_bind
        nth_value ntile of optimizer_costs option parallel percent_rank qualify rank row schema stored system
        sets tablesample virtual
    """,
    "duckdb": _RESERVED_BY_POSTGRES
    + """
        anti asof at by columns describe generated glob lambda map pivot pivot_longer pivot_wider positional
        qualify semi show struct summarize try_cast unpack unpivot
    """,
}


@cache
def _reserved(dialect: str) -> frozenset[str]:
    return frozenset((_RESERVED_EVERYWHERE + _RESERVED.get(dialect, "")).split())


def quote(name: str, dialect: str) -> str:
    """An identifier as a query must spell it: in quotes only where the engine needs them."""
    plain = _PLAIN_FOLDED if dialect == "postgres" else _PLAIN
    if plain.fullmatch(name) and name.lower() not in _reserved(dialect):
        return name
    mark = quote_mark(dialect)
    return mark + name.replace(mark, mark * 2) + mark


def path_of(parts: Sequence[str], dialect: str) -> str:
    """A table's name with its schema's."""
    return ".".join(quote(part, dialect) for part in parts)


def quote_mark(dialect: str) -> str:
    return "`" if dialect == "mysql" else '"'


def mentions(query: str, name: str, dialect: str) -> bool:
    spelt = name.replace(mark := quote_mark(dialect), mark * 2)
    # The first test is much quicker, which tells with hundreds of tables.
    return _folded(spelt) in _folded(query) and bool(
        re.search(rf"(?i)(?<!\w){re.escape(spelt)}(?!\w)", query)
    )


@lru_cache(8)
def _folded(text: str) -> str:
    return text.casefold()


def with_tables(query: str, tables: Sequence[str]) -> str:
    """The query, with these common table expressions before any of its own."""
    if not tables:
        return query
    own = _WITH.match(query)
    opening, rest = (own[0], f", {query[own.end() :]}") if own else ("WITH", f" {query}")
    return f"{opening} {', '.join(tables)}{rest}"


def as_text(expression: str, dialect: str) -> str:
    return f"CAST({expression} AS {'CHAR' if dialect == 'mysql' else 'TEXT'})"


def matches(expression: str, pattern: str, dialect: str) -> str:
    """Whether a regular expression occurs in the text. SQLite has no such function, so ours is given one."""
    if dialect in ("sqlite", "duckdb"):
        return f"{'_matches' if dialect == 'sqlite' else 'regexp_matches'}({expression}, {pattern})"
    return f"{expression} {'REGEXP' if dialect == 'mysql' else '~'} {pattern}"


def joined(pieces: Sequence[str], dialect: str) -> str:
    """Expressions as one text."""
    return f"CONCAT({', '.join(pieces)})" if dialect == "mysql" and len(pieces) > 1 else " || ".join(pieces)


def placeholder(number: int, dialect: str) -> str:
    """The engine's own mark for a parameter, counted from 1."""
    if dialect == "mysql":  # Its marks have no numbers, so the engine puts the values in order.
        return f"\0{number}\0"
    return f"?{number}" if dialect == "sqlite" else f"${number}"
