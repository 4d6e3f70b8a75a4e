"""Which of a PostgreSQL server's functions a query may call. Runs in the child process.

A read-only transaction still lets a function read a file, signal a process or connect elsewhere.
"""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from evolve.sources.engines.results import READ_ONLY, SCREENED, RefusalError

_FUNCTIONS = """
    SELECT proname,
      CASE WHEN {} AND pronargs > 0 AND pronargs - pronargdefaults <= 1 THEN 'dotted' ELSE 'called' END,
      CASE WHEN lanname IN ('sql', 'plpgsql') AND nspname <> 'pg_catalog' AND NOT prosecdef
        AND pronargdefaults = 0 AND proconfig IS NULL THEN prosrc END
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang JOIN pg_namespace n ON n.oid = pronamespace
"""
# The catalog says which may have effects, which run a query held in a string, and what is not public.
WITHHELD = f"""{_FUNCTIONS.format("(lanname IN ('internal', 'c') OR nspname = 'pg_catalog')")}
    WHERE (provolatile = 'v' OR proname ~ '_to_xml'
        OR provolatile = 's' AND proretset AND lanname = 'c'
        OR nspname = 'pg_catalog' AND NOT has_function_privilege('public', p.oid, 'EXECUTE'))
      AND NOT 'internal'::regtype = ANY(proargtypes)
      AND NOT (nspname = 'pg_catalog' AND proname IN ('random', 'clock_timestamp', 'timeofday'))
    UNION SELECT relname, 'bare', NULL FROM pg_class
    WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind IN ('r', 'v')
      AND NOT has_table_privilege('public', oid, 'SELECT')
"""
# The owner's functions may read any table, and the server's own may quote its definitions and statistics.
MAY_READ = f"""{_FUNCTIONS.format("true")}
    WHERE proname ~ '^_?pg_|_description$' AND proname <> 'pg_typeof'
      OR nspname <> 'pg_catalog' AND lanname NOT IN ('internal', 'c') AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'
          AND provolatile = 'i')
"""
_NAME = re.compile(r'(\.\s*"?)?(\w+)(?="?\s*(\(|/\*|--)|)')
_ESCAPED_NAME = re.compile(r'(?i)\bU&"')
_QUOTED = re.compile(r"""'[^'\\]*'|("[^"]*")|(['"\\]|--|/\*|\$(?!\d))""")
_ONLY_COMPUTES = {"select", "begin", "end", "return", "cast", "as", "case", "when", "then", "else", "if"}
_STATEMENT = re.compile(r"(?i)(?:\A|;|\b(?:begin|then|else)\b)\s*(\w+)")
_READS_OR_RUNS = re.compile(r"(?i)\b(?:from|table|into|execute|call|do|copy|load|notify|lock|set)\b")


class _Name(NamedTuple):
    name: str
    counts: Literal["called", "dotted", "bare"]
    """How it may be used. `row.function` calls a function of one argument, and a table needs no brackets."""
    body: str | None


class Functions:
    """Refuses a query that names what it may not use."""

    def __init__(self, withheld: Sequence[Sequence[Any]], may_read: Sequence[Sequence[Any]]) -> None:
        """It takes the rows of `WITHHELD` and of `MAY_READ`."""
        listed = [[_Name(*row) for row in rows] for rows in (withheld, may_read)]
        doubtful = [*listed[0], *listed[1]]
        self._withheld, self._may_read = (
            [each for each in names if not _only_computes(each, doubtful)] for names in listed
        )

    def admit(self, query: str) -> None:
        _admit(query, self._withheld, READ_ONLY)

    def admit_screened(self, query: str) -> None:
        _admit(query, self._may_read, SCREENED)

    def are_in(self, definition: str) -> bool:
        """Whether a view may read tables that it does not name."""
        return bool(_named(definition, self._may_read + self._withheld))


def _only_computes(function: _Name, doubtful: list[_Name]) -> bool:
    """Whether an owner's function is plainly harmless, as a `round` for floats is, however it is marked."""
    body = function.body or ""
    if not body or _READS_OR_RUNS.search(body) or _ESCAPED_NAME.search(body) or re.search(r"--|/\*", body):
        return False
    if not {word.lower() for word in _STATEMENT.findall(body)} <= _ONLY_COMPUTES:
        return False
    return not _named(body, [each for each in doubtful if (each.name, each.body) != (function.name, body)])


def _admit(query: str, names: list[_Name], why: str) -> None:
    if name := _named(query, names):
        raise RefusalError(f"{name} is not available: {why}")
    if _ESCAPED_NAME.search(query):
        raise RefusalError("write names without Unicode escapes")


def _named(query: str, names: list[_Name]) -> str | None:
    """The first of these that the query may use.

    With an escape, a comment or a dollar quote in it, all of its text is searched, so that nothing rests on
    lexing those as the server does.
    """
    is_plain = not any(tricky for _, tricky in _QUOTED.findall(query))
    text = (_QUOTED.sub(lambda quoted: quoted[1] or "''", query) if is_plain else query).lower()
    found = _NAME.findall(text)
    used = {
        "bare": {name for _, name, _ in found},
        "dotted": {name for dot, name, bracket in found if dot or bracket or not is_plain},
        "called": {name for _, name, bracket in found if bracket},
    }
    for name, counts, _ in names:
        # A name that needs quotes is not one word.
        spelt = name.lower().replace('"', '""')
        if spelt in used[counts] or (not spelt.isidentifier() and spelt in text):
            return name
    return None
