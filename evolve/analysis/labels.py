"""Names a result's columns as a person would, and gives each its unit."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field
from sqlglot import exp

from evolve.answers import Rows
from evolve.catalog import Catalog
from evolve.language.plurals import singular
from evolve.sources.protocol import Column, Described
from evolve.tools.programs import ProgramError, parse
from evolve.tools.queries import ParsedQuery

_FUNCTIONS: dict[type, str] = {exp.Sum: "sum", exp.Avg: "avg", exp.Max: "max", exp.Min: "min"}
_WRAPPERS = (exp.Alias, exp.Round, exp.Cast, exp.Coalesce, exp.Paren, exp.Abs, exp.Neg)
_PERIODS = {"year": r"\d{4}", "month": r"\d{4}-\d\d", "day": r"\d{4}-\d\d-\d\d"}
_PERCENT = re.compile(r"(?i)[ _]*\b(in )?(percent(age)?|pct)$|percent|pct\b|%")
_NAMES_A_THING = re.compile(r"(?i)(\b(id|year|passage|page|line|code|zip|no)|(?<=\w )number)$")
_UNITS = frozenset(("km", "cm", "mm", "kg", "ms", "kwh", "mw", "usd", "eur", "gbp"))
_MOST_DECIMALS = 4
_MADE_UP = re.compile(r"amount|value|period|(group|value)_\d+")


class Label(BaseModel):
    """How one column of a result is shown."""

    text: str
    unit: str = ""
    amount: bool = False
    """It holds quantities, which may be charted. Identifiers, years and passage numbers are none."""
    decimals: int = 2
    """The fewest to which a mean is rounded: its column's own, so that a mean of 1.0845 is not 1.08."""
    codes: dict[str, str] = Field(default={}, exclude=True)


def in_words(named: Described | str) -> str:
    """`UnitPrice` as `unit price`, for the middle of a sentence. `kWh` and `VAT` keep their capitals."""
    name = named if isinstance(named, str) else named.label or named.name
    words = re.sub(r"_+|(?<=[a-z]{2})(?=[A-Z])", " ", name).split()
    if len(words) > 1 and words[-1].lower() in _UNITS:
        words[-1] = f"({words[-1]})"
    is_shouted = name.isupper() and len(name) > 4
    return " ".join(word.lower() if word.istitle() or is_shouted else word for word in words) or name


def as_heading(words: str) -> str:
    return words[:1].upper() + words[1:] if words.partition(" ")[0].islower() else words


def amount_in_words(catalog: Catalog, function: str, words: str) -> str:
    """As `total price`. A column that is called a total already is not called one twice."""
    is_said = function == "sum" and re.search(catalog.prompts["analysis.names.total"], words.lower())
    return words if is_said else catalog.prompts.text(f"analysis.amounts.{function}", of=words)


def period_in_words(catalog: Catalog, period: str, column: Column | None) -> str:
    """As `month (opened)`. A column that is only called "date" adds nothing to the period's name."""
    name = in_words(column) if column else ""
    is_plain = re.fullmatch(catalog.prompts["analysis.names.dates"], name.lower())
    return catalog.prompts.text(f"analysis.periods.{period}", date="" if is_plain else name)


def labels_of(catalog: Catalog, code: str, columns: Sequence[str], rows: Rows) -> list[Label]:
    """From the query that the code returns, or else from the columns' names."""
    query = ParsedQuery(_returned_query(code) or "NULL", catalog.survey)
    selects = query.tree.selects if query.is_parsed else []
    if len(selects) != len(columns) or any(each.is_star for each in selects):
        selects = [None] * len(columns)
    labels = []
    for at, (name, selected) in enumerate(zip(columns, selects, strict=True)):
        cells = [row[at] for row in rows if len(row) > at and row[at] is not None]
        label = _of_name(name) if selected is None else _of_expression(catalog, query, selected, cells)
        label.text = as_heading(label.text)
        label.amount &= all(isinstance(cell, int | float) and not isinstance(cell, bool) for cell in cells)
        labels.append(label)
    return labels


def _returned_query(code: str) -> str:
    try:
        returns = [node for node in ast.walk(parse(code)) if isinstance(node, ast.Return)]
    except ProgramError:
        return ""
    match returns:
        case [ast.Return(ast.Call(ast.Attribute(ast.Name("data"), "sql"), [ast.Constant(str(sql)), *_]))]:
            return sql
    return ""


def _of_name(name: str) -> Label:
    words = in_words(name)
    if _PERCENT.search(words):
        return Label(text=re.sub(r"(?<=\w) (in )?(percent|pct)$", "", words), unit="%", amount=True)
    return Label(text=words, amount=not _NAMES_A_THING.search(words))


def _of_expression(catalog: Catalog, query: ParsedQuery, selected: Any, cells: list[Any]) -> Label:
    say, value = catalog.prompts.text, _bare(selected)
    function = _FUNCTIONS.get(type(value), "")
    inner = _bare(value.this) if function else value
    place = query.place(inner) if isinstance(inner, exp.Column) else None
    if place:
        label = _of_column(place[1], function)
        if label.text == "name" and len(catalog.survey.tables) > 1:
            label.text = singular(in_words(place[0]))
        label.text = amount_in_words(catalog, function, label.text) if function else label.text
    elif isinstance(inner, exp.Column):
        label = _of_name(inner.name)
    elif isinstance(value, exp.Count):
        label = Label(text=say("analysis.count"), amount=True)
    elif period := _period(catalog, query, value, cells):
        label = Label(text=period)
    else:
        times_100 = any(each.name in ("100", "100.0") for each in value.find_all(exp.Literal))
        unit = "%" if times_100 and value.find(exp.Div) and value.find(exp.Mul) else ""
        label = Label(text=say("analysis.percent" if unit else "analysis.result"), unit=unit, amount=True)
    # The query writer's own aliases say less than the column does.
    if selected.alias and not (_MADE_UP.fullmatch(selected.alias) and label.text != say("analysis.result")):
        named = _of_name(selected.alias)
        label.text, label.unit = named.text, named.unit or label.unit
        label.amount &= named.amount or bool(value.find(exp.AggFunc))
    return label


def _of_column(column: Column, function: str) -> Label:
    is_amount = column.role not in ("key", "code", "year", "date", "label") and not column.codes
    codes = {} if function else column.codes
    places = [len(f"{each:.10g}".partition(".")[2]) for each in column.examples if isinstance(each, float)]
    decimals = min(_MOST_DECIMALS, max([2, *places]))
    return Label(text=in_words(column), unit=column.unit, amount=is_amount, decimals=decimals, codes=codes)


def _period(catalog: Catalog, query: ParsedQuery, value: Any, cells: list[Any]) -> str:
    """Its name, if the values are the years, months or days of one date."""
    places = [place for place in map(query.place, value.find_all(exp.Column)) if place]
    if cells and len(places) == 1 and places[0][1].role == "date":
        for period, pattern in _PERIODS.items():
            if all(re.fullmatch(pattern, str(cell)) for cell in cells):
                return period_in_words(catalog, period, places[0][1])
    return ""


def _bare(value: Any) -> Any:
    while isinstance(value, _WRAPPERS):
        value = value.this
    return value
