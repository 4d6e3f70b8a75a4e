"""Proposes the rules that only the data suggests: test rows, deleted rows, and amounts in cents."""

from collections.abc import Iterator
from contextlib import suppress

from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.errors import InputError
from evolve.knowledge.checking import check
from evolve.knowledge.marks import DELETED, TEST, Mark, converted, marks, own_columns, telling_words
from evolve.knowledge.proposals import is_settled
from evolve.knowledge.statements import in_words
from evolve.language.words import spoken
from evolve.models.gateway import Gateway
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.protocol import Column, QueryError
from evolve.store.forms import Filter, Rewrite
from evolve.store.records import Note, key_of

AUTHOR = "data"
_MINOR_UNITS = {"cents", "cent", "pence", "pennies", "minor", "fen", "分"}
_PRICE_ENDINGS, _FEWEST_PRICES, _LEAST_PRICE = (99, 95, 49), 8, 2_000


def propose_rules(env: Environment, _: Gateway | None = None) -> list[str]:
    """What the owner has settled is not proposed again, and what no longer fits is taken back."""
    if not isinstance(env.catalog.source, DatabaseSource):
        return []
    stored, suggested = {note.id: note for note in env.store.each(Note, env.name)}, set()
    for column, reason, form in _suggestions(env):
        suggested.add(key := key_of(env.name, "proposal", form.table, column)[:8])
        text = f"{reason} If this is accepted, {in_words(env.catalog.prompts, form)}"
        note = Note(
            id=key, source=env.name, kind="rule", text=text, author=AUTHOR, form=form, status="proposed"
        )
        earlier = stored.get(key, note)
        if earlier.status == "proposed" and not earlier.dropped and earlier.author == AUTHOR:
            with suppress(InputError, QueryError):
                note.evidence = f"{both_figures(env, form)} {check(env, note)}"
                if note != stored.get(key):
                    env.store.save(note)
    for note in stored.values():
        is_open = note.author == AUTHOR and note.status == "proposed" and not note.dropped
        if is_open and note.id not in suggested and not is_settled(note, stored.values()):
            env.store.remove(Note, note.id)
    return []


def _suggestions(env: Environment) -> Iterator[tuple[str, str, Filter | Rewrite]]:
    catalog = env.catalog
    for table, column in own_columns(env):
        path = f"{table.name}.{column.name}"
        words = telling_words(catalog, table, column)
        mark = next((each for each in marks(catalog, table, column) if each.is_flag), None)
        if mark and words and words <= TEST:
            yield column.name, f"{path} seems to mark test rows.", mark.left_out(cascades=True)
        elif mark and words and words <= DELETED:
            yield column.name, f"{path} seems to mark deleted rows.", mark.left_out(_are_events(mark))
        elif _seems_in_cents(catalog, column):
            form = converted(catalog, table, column.name, 100, _MINOR_UNITS, "")
            yield column.name, f"{path} seems to be in cents.", form


def _are_events(mark: Mark) -> bool:
    """A deleted order takes its lines with it. A deleted customer, who has a name, leaves a history."""
    return all(column.role != "label" for column in mark.table.columns)


def _seems_in_cents(catalog: Catalog, column: Column) -> bool:
    words = spoken(column.name).split()
    if column.type != "integer" or column.role in ("key", "constant", "year") or column.unit or column.codes:
        return False
    if _MINOR_UNITS.intersection(words):
        is_money = not set(catalog.prompts["knowledge.text.money"].split()).isdisjoint(words)
        return "per" not in words and ("minor" not in words or is_money)
    prices = [value for value in column.examples if isinstance(value, int)]
    return (
        "price" in words
        and len(prices) >= _FEWEST_PRICES
        and sorted(prices)[len(prices) // 2] >= _LEAST_PRICE
        and sum(price % 100 in _PRICE_ENDINGS for price in prices) > 0.8 * len(prices)
    )


def both_figures(env: Environment, form: Filter | Rewrite) -> str:
    dialect = env.catalog.survey.dialect
    if isinstance(form, Filter):
        selected, subject = (
            f"COUNT(*), COUNT(CASE WHEN {form.sql} THEN 1 END)",
            f"The number of rows of {form.table}",
        )
    else:
        old = form.replaces or form.column
        selected, subject = f"SUM({quote(old, dialect)}), SUM({form.sql})", f"The sum of {old}"
    query = f"SELECT {selected} FROM {quote(form.table, dialect)}"
    ((now, then),) = env.catalog.source.answer("sql", [query], {}).value
    return f"{subject} is {round(now, 2):,} as it stands, and {round(then, 2):,} with the rule."
