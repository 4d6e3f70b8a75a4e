"""Mends tests of keys: those of the wrong thing's key, and those whose value was guessed."""

import re
from typing import Any

from sqlglot import exp

from evolve.language.words import locate, spoken
from evolve.query.repairs.case import Case


def match_keys(case: Case) -> None:
    """`loan.id = (SELECT id FROM book ...)` is meant to test the loan's book, and any number of them."""
    for test in case.all(exp.EQ, exp.In):
        subquery = test.args.get("query") or test.args.get("expression")
        inner = subquery.this if isinstance(subquery, exp.Subquery) else None
        if not (isinstance(inner, exp.Select) and isinstance(test.this, exp.Column) and test.parent_select):
            continue
        if len(inner.selects) != 1 or not isinstance(selected := inner.selects[0].unalias(), exp.Column):
            continue
        own, wanted = _key(case, test.this), _key(case, selected)
        if own and wanted and own != wanted:
            test.set("this", case.column(test.parent_select, *case.place(wanted)))
        if isinstance(test, exp.EQ) and wanted and not inner.args.get("limit"):
            test.replace(exp.In(this=test.this, query=subquery))


def look_up_guessed_keys(case: Case) -> None:
    """Where the question says a name and the query has a number for it, the name is looked up."""
    written = case.query.sql()
    for test in case.all(exp.EQ):
        value = test.expression
        if not (isinstance(test.this, exp.Column) and isinstance(value, exp.Literal)):
            continue
        if locate(value.name, case.question) or not (key := _key(case, test.this)):
            continue
        table, column = case.place(key)
        named = [
            (case.place(name)[1], mention.values[name])
            for mention in case.mentions
            for name in sorted(mention.columns)
            if case.place(name)[0] == table and not locate(mention.values[name], written)
        ]
        if len(named) == 1:
            has_name = exp.EQ(
                this=exp.Column(this=case.name(named[0][0])), expression=exp.convert(named[0][1])
            )
            rows = exp.select(exp.Column(this=case.name(column))).from_(exp.Table(this=case.name(table)))
            test.replace(exp.In(this=test.this, query=exp.Subquery(this=rows.where(has_name))))


def follow_named_keys(case: Case) -> None:
    """The number in "book ID 75" is the key of a book, whichever key the query has tested."""
    for test in case.all(exp.EQ):
        if not (isinstance(test.this, exp.Column) and isinstance(test.expression, exp.Literal)):
            continue
        own, span = _key(case, test.this), locate(test.expression.name, case.question)
        if not (own and span) or case.question.count(test.expression.name) > 1:
            continue
        before = re.sub(
            case.catalog.prompts["solver.asks.id"], "", case.question[: span[0]], flags=re.IGNORECASE
        )
        said = case.catalog.lexicon.stems(before) if len(before) < span[0] else []
        named = [
            table
            for table in case.schema.tables
            if (name := case.catalog.lexicon.stems(spoken(table))) and said[-len(name) :] == name
        ]
        # The tested key's own name may be what is said, as "seller ID" is for a key to people.
        if not named or set(said[-1:]) <= set(case.catalog.lexicon.stems(spoken(test.this.name))):
            continue
        key = case.schema.key(max(named, key=len))
        if case.schema.is_joined(key.table, key.column) and case.schema.column(key).domain != own:
            test.set("this", case.column(test.parent_select, key.table, key.column))


def _key(case: Case, node: Any) -> str:
    """What the column identifies, as `table.column`, if it is at either end of a known join."""
    if place := case.query.place(node):
        return place[1].domain if case.schema.is_joined(place[0].name, place[1].name) else ""
    # The query's tables lack it, so it will be fetched from whichever has it.
    places = [place for place in case.schema.places if place.column.lower() == node.name.lower()]
    domains = {case.schema.column(place).domain for place in places}
    is_key = len(domains) == 1 and case.schema.is_joined(places[0].table, places[0].column)
    return domains.pop() if is_key else ""
