"""Small sqlglot expressions, for what the engines do in different ways."""

from collections.abc import Iterable, Sequence
from functools import reduce

from sqlglot import exp

from evolve.sources.dialects import quote

Sql = exp.Expr

_ESCAPE = "!"
_WILDCARDS = {"contains": ("%", "%"), "starts": ("", "%"), "ends": ("%", "")}
SEARCHES = tuple(_WILDCARDS)


def name(text: str, dialect: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=quote(text, dialect) != text)


def call(function: str, *arguments: Sql | str | int) -> Sql:
    """A function that is spelt the same in every dialect."""
    return exp.Anonymous(this=function, expressions=[exp.convert(each) for each in arguments])


def all_of(tests: Iterable[Sql]) -> Sql:
    return reduce(lambda one, other: exp.And(this=one, expression=other), list(tests) or [exp.true()])


def negation(tests: list[Sql]) -> Sql:
    match tests:
        case [exp.EQ() as equal]:
            return exp.NEQ(this=equal.this, expression=equal.expression)
        case [exp.Exists() as exists]:
            return exp.Not(this=exists)
    return exp.Not(this=exp.Paren(this=all_of(tests)))


def when(test: Sql, value: Sql) -> Sql:
    return exp.Case(ifs=[exp.If(this=test, true=value)])


def is_known(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.Null(), negate=True)


def together(values: list[Sql]) -> Sql:
    """The columns of a key, as one side of IN."""
    return exp.Tuple(expressions=values) if len(values) > 1 else values[0]


def as_one_value(values: Sequence[Sql]) -> Sql:
    """The columns of a key, for COUNT(DISTINCT), which takes one. Lengths keep (1, 23) apart from (12, 3)."""
    if len(values) == 1:
        return values[0]
    texts = [_cast(value, "TEXT") for value in values]
    return _concatenated(piece for text in texts for piece in (call("LENGTH", text.copy()), ":", text))


def as_number(text: Sql, dialect: str) -> Sql:
    """NULL where the text is a placeholder such as "n/a", which SQLite would cast to 0."""
    if dialect == "duckdb":
        return exp.TryCast(this=text, to=exp.DataType.build("DOUBLE"))
    if dialect == "sqlite":
        has_digit: Sql = exp.Glob(this=text.copy(), expression=exp.convert("*[0-9]*"))
    elif dialect == "mysql":  # sqlglot would write REGEXP_LIKE, which MariaDB lacks.
        has_digit = call("REGEXP_INSTR", text.copy(), "[0-9]")
    else:
        has_digit = exp.RegexpLike(this=text.copy(), expression=exp.convert("[0-9]"))
    return _cast(when(has_digit, text), "DOUBLE")


def period_of(date: Sql, period: str, dialect: str) -> Sql:
    """A date's `year` as a number, its `month` or `day` as ISO text, or its `quarter` as in 2031-Q2."""
    if period == "quarter":
        month, text = call("SUBSTR", _date_text(date.copy(), dialect), 6, 2), _date_text(date, dialect)
        ends = enumerate(("03", "06", "09", "12"), 1)
        quarters = [exp.If(this=month <= exp.convert(end), true=exp.convert(f"-Q{n}")) for n, end in ends]
        return _concatenated([call("SUBSTR", text, 1, 4), exp.Case(ifs=quarters)])
    start = call("SUBSTR", _date_text(date, dialect), 1, {"year": 4, "month": 7, "day": 10}[period])
    return _cast(start, "INT") if period == "year" else start


def month_number(date: Sql, dialect: str) -> Sql:
    """A count of months that runs on across years."""
    month = _cast(call("SUBSTR", _date_text(date.copy(), dialect), 6, 2), "INT")
    years = exp.Mul(this=period_of(date, "year", dialect), expression=exp.convert(12))
    return exp.Add(this=years, expression=month)


def ratio(part: Sql, whole: Sql, percent: bool) -> Sql:
    """The factor has a decimal point, or some engines would divide whole numbers without a remainder."""
    scaled = exp.Mul(this=exp.Literal.number("100.0" if percent else "1.0"), expression=part)
    return exp.Div(this=scaled, expression=call("NULLIF", whole, 0), typed=True)


def search(value: Sql, operator: str, text: Sql) -> Sql:
    """One of `SEARCHES`. The text is taken literally, so "50%" does not match "500"."""
    literal: Sql = exp.Lower(this=text)
    for special in (_ESCAPE, "%", "_"):
        literal = call("REPLACE", literal, special, _ESCAPE + special)
    before, after = _WILDCARDS[operator]
    pattern = _concatenated(piece for piece in (before, literal, after) if piece)
    like = exp.Like(this=exp.Lower(this=value), expression=pattern)
    return exp.Escape(this=like, expression=exp.convert(_ESCAPE))


def ordered(key: Sql, descending: bool, has_nulls: bool, dialect: str) -> exp.Ordered:
    """NULLs come last. Where there are none, the engine's own habit is kept, which needs no words."""
    habit = dialect != "duckdb" and descending == (dialect == "postgres")
    return exp.Ordered(this=key, desc=descending or None, nulls_first=habit and not has_nulls)


def _cast(value: Sql, kind: str) -> Sql:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type[kind]))


def _date_text(date: Sql, dialect: str) -> Sql:
    return date if dialect == "sqlite" else _cast(date, "TEXT")


def _concatenated(pieces: Iterable[Sql | str]) -> Sql:
    return reduce(lambda one, other: exp.DPipe(this=one, expression=other), map(exp.convert, pieces))
