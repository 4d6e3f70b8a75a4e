"""Faults of a stored tool's match that its score does not show, since the words are nearly the same."""

from collections.abc import Iterator

from sqlglot import exp

from evolve.catalog import Catalog
from evolve.language.words import spoken, tokens
from evolve.linking.linker import Linked
from evolve.matching.fast import Guess
from evolve.matching.matcher import Match
from evolve.sources.protocol import ORDERED_ROLES
from evolve.tools.queries import ParsedQuery


def misreadings(catalog: Catalog, question: Linked, guess: Guess) -> list[str]:
    """Each fault, as a sentence."""
    match = guess.match
    found = [*_of_roles(catalog, question, match), *_of_units(question, match)]
    if match.tool.origin in ("builtin", "chain"):
        found += [*_of_result(catalog, question.text, match), *_of_missing_values(catalog, guess)]
    return found


def role_in_doubt(names: list[str]) -> str:
    return f"It is not sure which of {' and '.join(names)} is meant."


def unit_in_doubt(column: str) -> str:
    return f"It is not sure that {column} is in the question's unit."


def _of_roles(catalog: Catalog, question: Linked, match: Match) -> Iterator[str]:
    spans, roles = tokens(question.text), catalog.roles
    words = [word for word, _, _ in spans]
    runs = [
        (run, column.rpartition(".")[2])
        for mention in question.mentions
        if (run := [at for at, (_, start, _) in enumerate(spans) if mention.start <= start < mention.end])
        for column in mention.columns
    ]
    values = {at for run, _ in runs for at in run}
    for keys in roles.groups:
        if not (read := {key for key in keys if key.name in match.tool.reads}):
            continue
        found = (roles.of_value(keys, words, run[0], run[-1] + 1, column, values) for run, column in runs)
        of_values = {role.key for role in found if role}
        said, is_built_in = of_values | roles.said(keys, words), match.tool.origin in ("builtin", "chain")
        if len(keys) == 1:
            # The same words follow a table's key to itself either way.
            if (
                is_built_in
                and (of_values or "not" in match.tool.operations)
                and match.features.get("inexact", 1)
            ):
                yield f"It is not sure which way {keys[0].name} is meant."
        elif plain := roles.plain(keys):
            if said and said != read - plain:
                yield role_in_doubt([key.name for key in keys])
        elif (said != read and (said or is_built_in)) or (len(read) > 1 and of_values and is_built_in):
            yield role_in_doubt([key.name for key in keys])


def _of_units(question: Linked, match: Match) -> Iterator[str]:
    for parameter in match.tool.parameters:
        for mention in (each for each in question.mentions if each.unit):
            meant = mention.values.get(parameter.column, mention.values["number"])
            is_lost = not parameter.column and (mention.is_converted or mention.is_share)
            if match.arguments.get(parameter.name) == meant and (
                is_lost or parameter.column in mention.unfit
            ):
                yield unit_in_doubt(parameter.column or parameter.name)
                break


def _of_result(catalog: Catalog, question: str, match: Match) -> Iterator[str]:
    """ "Who earns most?" asks for no amount, and "What is the latest start date?" for no name."""
    given = [catalog.columns.get(field.domain) for field in match.tool.result]
    quantities = [column is None or column.role in ORDERED_ROLES for column in given]
    said = [word for word, _, _ in tokens(question)]
    if not (said and given):
        return
    if "label" in catalog.prompts["composing"].get("roles", {}).get(said[0], "").split():
        if all(quantities):
            yield f'The tool gives no name for "{said[0]}".'
    elif not any(quantities):
        stems = {term.key for term in catalog.names.terms(question) if term.kind == "word"}
        for column in (each for each in catalog.columns.values() if each.role in ORDERED_ROLES):
            if f" {spoken(column.name)} " in f" {' '.join(said)} " and stems == catalog.names.stems_of(
                [column.name]
            ):
                yield f"The tool does not give {column.name}."
                return


def _of_missing_values(catalog: Catalog, guess: Guess) -> Iterator[str]:
    """A tool that was made while a column had no empty cell leaves such rows out of "not"."""
    for sql in guess.result.queries if "not" in guess.match.tool.operations else []:
        query = ParsedQuery(sql, catalog.survey)
        for test in query.tree.find_all(exp.NEQ):
            if isinstance(test.this, exp.Column) and (place := query.place(test.this)) and place[1].nulls:
                yield f"The tool leaves out the rows that have no {place[1].name}."
