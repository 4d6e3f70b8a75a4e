"""Lets DuckDB's plain PIVOT run on a read-only source.

DuckDB would first create a type for the values that become columns, so they are read and listed for it.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from evolve.sources.parameters import sql_tokens
from evolve.sources.protocol import Answer, QueryError
from evolve.sources.references import edited

_MOST_COLUMNS = 1_000
_AFTER_ON = {"using", "group", "order", "limit", ";"}


def with_listed_values(query: str, run: Callable[[str], Answer]) -> str:
    """The query with `IN (...)` after each column that a PIVOT is `ON`, where it has none."""
    tokens = [token for token in sql_tokens(query, "duckdb") if token.lastgroup != "blank"]
    edits = []
    for at in (at for at, token in enumerate(tokens) if token[0].lower() == "pivot"):
        own = list(_outside_brackets(tokens[at + 1 :]))
        words = [token[0].lower() for token in own]
        # In the standard form, which has its list, PIVOT follows a table.
        if "on" not in words or (at and tokens[at - 1][0] not in "()"):
            continue
        on = words.index("on")
        end = next((n for n in range(on, len(own)) if words[n] in _AFTER_ON), len(own))
        marks = [on, *(n for n in range(on, end) if words[n] == ","), end]
        for before, after in pairwise(marks):
            if "in" not in words[before:after] and after > before + 1:
                stop = own[after - 1].end()
                cell, rows = query[own[before].end() : stop], query[tokens[at].end() : own[on].start()]
                values = f"SELECT DISTINCT CAST({cell} AS TEXT) FROM {rows} WHERE ({cell}) IS NOT NULL"
                found = run(f"{_clauses_before(query, tokens[:at])} {values} ORDER BY 1").value
                if not 0 < len(found) <= _MOST_COLUMNS:
                    raise QueryError(f"a PIVOT must make 1 to {_MOST_COLUMNS:,} columns, not {len(found):,}")
                listed = ", ".join("'" + value.replace("'", "''") + "'" for (value,) in found)
                edits.append((stop, stop, f" IN ({listed})"))
    return edited(query, edits)


def _outside_brackets(tokens: list[re.Match[str]]) -> Iterator[re.Match[str]]:
    """With the outermost brackets themselves, and up to one that closes what these tokens stand in."""
    depth = 0
    for token in tokens:
        depth -= token[0] == ")"
        if depth < 0:
            return
        if not depth:
            yield token
        depth += token[0] == "("


def _clauses_before(query: str, tokens: list[re.Match[str]]) -> str:
    """The query's WITH clauses that are complete among these tokens."""
    own, end = list(_outside_brackets(tokens)), 0
    for before, _, token in zip(own, own[1:], own[2:], strict=False):
        if before[0].lower() in ("select", "from"):
            break
        if token[0] == ")" and before[0].lower() in ("as", "materialized"):
            end = token.end()
    return query[:end]
