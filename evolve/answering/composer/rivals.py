"""The readings that people often mean though their words say another: a group's total, and not one row."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from evolve.answering.composer.parses import Parse
from evolve.answering.composer.parts import Part
from evolve.answering.composer.sentence import Word
from evolve.language.plurals import singular
from evolve.language.words import COMPARISONS, spoken
from evolve.prompts import Prompts
from evolve.query.schema import Schema
from evolve.query.tree import Aggregate, Not, Place, Query, is_ranking, places

# The share of the odds that goes to the total.
_SURELY, _LIKELIER, _LESS_LIKELY = 1.0, 0.75, 0.3


def rivals(
    schema: Schema, prompts: Prompts, words: list[Word], parse: Parse, query: Query
) -> Iterator[tuple[float, Parse]]:
    """Each rival of a parse, with the share of the odds that it deserves."""
    found = (
        *_group_for_row(schema, words, parse, query),
        *_denied_of_group(schema, parse, query),
        *_sum_for_count(schema, prompts, words, parse, query),
        *_sum_for_list(schema, words, parse, query),
    )
    for share, old, new in found:
        yield share, tuple(new if part is old else part for part in parse)


def _group_for_row(
    schema: Schema, words: list[Word], parse: Parse, query: Query
) -> Iterator[tuple[float, Part, Part]]:
    """The shop with the highest takings is not that of the one best sale, unless the question says "sale".

    The same holds for the shops with takings above some bound.
    """
    shown = [each for each in query.select if isinstance(each, Place)]
    counted = [
        each.place for each in query.select if isinstance(each, Aggregate) and each.function == "count"
    ]
    for rank in parse:
        is_bound = rank.kind == "test" and rank.operator in COMPARISONS and not rank.other
        if not (rank.place and (is_bound or rank.kind == "rank")) or "implied" in rank.features:
            continue
        names_the_row = any(
            p.kind == "thing" and p.table == rank.table and p.first < rank.first for p in parse
        )
        names_the_row |= any(singular(w.text) == singular(spoken(rank.table)) for w in words[: rank.first])
        others = [place for place in shown + counted * is_bound if place != rank.place]
        are_groups = others and all(has_many(schema, place, rank.table) for place in others)
        if are_groups and schema.adds_up(rank.place) and not names_the_row:
            share = _LESS_LIKELY if is_bound and _fits_a_row(schema, rank) else _LIKELIER
            yield share, rank, replace(rank, kind="quota" if is_bound else "tally", function="sum")


def _fits_a_row(schema: Schema, test: Part) -> bool:
    """Whether some single row reaches the bound. If none does, it must be about a total."""
    assert test.place
    bound, highest = test.values[0], schema.column(test.place).high
    return not (isinstance(bound, int | float) and isinstance(highest, int | float) and bound > highest)


def _denied_of_group(schema: Schema, parse: Parse, query: Query) -> Iterator[tuple[float, Part, Part]]:
    """The shops with no late sales are not those that have a sale which is not late."""
    (shown, *_), table = query.select, query.table
    if isinstance(shown, Aggregate) and shown.function != "count":
        return
    (place,) = places(shown)
    if not place.column or schema.repeats(table) or not has_many(schema, place, table):
        return
    denies_rows = any(isinstance(each, Not) and each.place == Place(table) for each in query.where)
    rows = [part.first for part in parse if part.place == Place(table)]
    tested = [part.place for part in parse if part.kind == "test"]
    # "In May but not in June" is of no use as a test of one row.
    is_tested_twice = len(set(tested)) < len(tested)
    for part in parse:
        differs = part.operator == "differs" and part.table == table and part.place != place
        if differs or (part.kind == "not" and denies_rows):
            if all(first > part.first for first in rows):
                yield _SURELY if rows else _LIKELIER, part, replace(part, function="group")
            elif is_tested_twice:
                yield _LIKELIER, part, replace(part, function="group")


def has_many(schema: Schema, place: Place, table: str) -> bool:
    """Whether one value of the place stands for several rows of the table."""
    if place.table != table:
        return not all(map(schema.joins.leads_to_one, schema.joins.path([place.table], table)))
    if not place.column:
        return False
    is_repeated = 3 * schema.column(place).distinct <= 2 * schema.tables[table].rows
    return bool(place.period) or (is_repeated and not schema.is_amount(place))


def _sum_for_count(
    schema: Schema, prompts: Prompts, words: list[Word], parse: Parse, query: Query
) -> Iterator[tuple[float, Part, Part]]:
    """ "How many pens" may ask for the quantity in the rows about pens. "How much" asks for an amount."""
    counts = [each for each in query.select if isinstance(each, Aggregate) and each.function == "count"]
    if len(counts) != 1 or counts[0].place.column:
        return
    tables = {counts[0].place.table, *schema.joins.children(counts[0].place.table)}
    amounts = [place for place in schema.places if place.table in tables and schema.adds_up(place)]
    names = prompts["composing.pieces"].split()
    quantities = [each for each in amounts if singular(spoken(each.column).split()[-1]) in names]
    for count, following in pairwise([*parse, Part("cue", len(words), len(words))]):
        if count.kind != "count":
            continue
        if words[count.after - 1].text == prompts["composing.uncounted"]:
            meant = [each for each in amounts if each not in quantities] or quantities
        else:
            is_noun = (
                following.kind == "test" and following.first == count.after and "bare" in following.features
            )
            meant = quantities if is_noun and not any(_goes_on(following, part) for part in parse) else []
            # A row of "visits" may itself hold a "number of visits".
            counted = {singular(word.text) for word in words[following.first : following.after]}
            meant = meant or [each for each in amounts if _is_number_of(prompts, each, counted)]
        for place in meant[:2]:
            yield _LIKELIER, count, replace(count, kind="total", place=place, function="sum")


def _is_number_of(prompts: Prompts, place: Place, things: set[str]) -> bool:
    own = {singular(word) for word in spoken(place.column).split()}
    return bool(own & things) and not own.isdisjoint(prompts["composing.numbering"].split())


def _goes_on(value: Part, part: Part) -> bool:
    """Whether the value only describes what is counted, as in "how many pen orders"."""
    return part.kind in ("thing", "field") and part.first == value.after


def _sum_for_list(
    schema: Schema, words: list[Word], parse: Parse, query: Query
) -> Iterator[tuple[float, Part, Part]]:
    """ "The takings in May" are one figure. "The width of the shelves" is more likely a list."""
    fields = [part for part in parse if part.kind == "field" and (part.place,) == query.select]
    if query.order or any(map(is_ranking, query.where)) or any(part.kind == "each" for part in parse):
        return
    for field in fields:
        if not (field.place and schema.adds_up(field.place)):
            continue
        said = words[field.after - 1].text
        tested = [
            part.place for part in parse if part.kind == "test" and part.place and part.table == field.table
        ]
        names_rows = any(part.kind == "thing" and part.table == field.table for part in parse) or any(
            schema.identifies(place) and not has_many(schema, place, field.table) for place in tested
        )
        # A plural asks for a list, unless the column's own name is one.
        if singular(said) == said or said in spoken(field.place.column).split():
            yield (
                _LESS_LIKELY if names_rows else _SURELY,
                field,
                replace(field, kind="total", function="sum"),
            )
