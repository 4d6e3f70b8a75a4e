"""Finds in one of the owner's sentences the rows that it may speak of, and the words beside a code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evolve.catalog import Catalog
from evolve.knowledge.marks import FAMILIES, Mark, telling_words
from evolve.knowledge.statements import names_table, says, stems_of
from evolve.language.words import HAN, spoken, tokens

_LONGEST_MEANING = 4


def marks_said(catalog: Catalog, marks: Sequence[Mark], text: str) -> list[Mark]:
    """Where several tables have a column of one name, the sentence's own tables are meant, or else all."""
    found = [(said, after) for mark in marks for said, after in _said(catalog, mark, text)]
    tables, meant = [table.name for table in catalog.survey.tables], []
    for mark, after in found:
        holders = {each.table.name for each, _ in found if each.column.name == mark.column.name}
        beside = {name for name in tables if names_table(catalog, "".join(after.split()[:1]), name)}
        named = {name for name in tables if names_table(catalog, text, name)}
        everywhere = re.match(catalog.prompts["knowledge.text.any_table"], after, re.IGNORECASE)
        chosen = beside or (holders if everywhere or len(holders) == 1 or not named else named)
        if mark.table.name in chosen:
            meant.append(mark)
    return meant


def _said(catalog: Catalog, mark: Mark, text: str) -> Iterator[tuple[Mark, str]]:
    """The mark as the text means it, and the words that follow its name there."""
    name, words = mark.column.name, catalog.prompts["knowledge.text"]
    place = says(text, name) or says(text, spoken(name))
    is_binary = mark.is_flag or mark.is_unflagged
    given = place and re.match(words["equals"], text[place.end() :], re.IGNORECASE)
    if is_binary and given and place and mark.value is not None:
        span = place.span() if mark.is_flag == bool(given["yes"]) else None
    elif mark.is_flag:
        span = place.span() if place else _by_meaning(catalog, mark, text)
    elif is_binary:
        span = None
    else:
        value, meaning = str(mark.value), mark.column.codes.get(str(mark.value), "")
        is_word = isinstance(mark.value, str) and (len(value) > 2 or not value.isascii())
        is_about = place or names_table(catalog, text, mark.table.name)
        match = (says(text, value) if place or (is_word and is_about) else None) or (
            says(text, meaning) if meaning and is_about else None
        )
        span = match.span() if match and (is_word or meaning or match[0] == value) else None
    if span:
        before, after = text[: span[0]], text[span[1] :]
        negated = re.search(words["not_before"], before, re.IGNORECASE) or re.match(
            words["not_after"], after, re.IGNORECASE
        )
        yield replace(mark, is_negated=bool(negated)), after


def _by_meaning(catalog: Catalog, mark: Mark, text: str) -> tuple[int, int] | None:
    """ "Deleted" says `deleted_at`, and "dummy accounts" say `is_test`."""
    # The words of a command name no column: "left out" is not about `left_on`.
    text = re.sub(
        catalog.prompts["knowledge.text.commands"], lambda m: " " * len(m[0]), text, flags=re.IGNORECASE
    )
    own = telling_words(catalog, mark.table, mark.column)
    family = next((each for each in FAMILIES if own and own <= each), set())
    wanted, alike = stems_of(catalog, " ".join(own)), stems_of(catalog, " ".join(family))
    said = [term for term in catalog.names.terms(text) if term.key in wanted]
    if not (wanted and wanted <= {term.key for term in said}):
        said = [term for term in catalog.names.terms(text) if term.key in alike and term.text in family]
    return (said[0].start, said[-1].end if len(wanted) > 1 else said[0].end) if said else None


def codes_said(
    catalog: Catalog, marks: Sequence[Mark], sentence: str, passage: str
) -> Iterator[tuple[Mark, list[str]]]:
    """Each code that the sentence says, with the runs of words beside it that could be its meaning."""
    coded = [m for m in marks if not (m.is_flag or m.is_unflagged) and says(sentence, m.column.name)]
    coded = [mark for mark in coded if names_table(catalog, passage, mark.table.name)] or coded
    for mark in coded:
        others = {str(each.value).casefold() for each in coded} | {mark.column.name.casefold()}
        value = str(mark.value)
        if not (value.isupper() or not value.isalpha() or len(value) <= 2):
            continue
        place = re.search(rf"(?<![^\W{HAN}])(?<!\d[.,]){re.escape(value)}(?![^\W{HAN}])(?![.,]\d)", sentence)
        if place and (
            link := re.match(
                catalog.prompts["knowledge.text.stands_for"], sentence[place.end() :], re.IGNORECASE
            )
        ):
            phrase = re.split(
                catalog.prompts["knowledge.text.phrase_ends"], sentence[place.end() + link.end() :]
            )[0]
            words = tokens(phrase)[: _LONGEST_MEANING * (1 if phrase.isascii() else 2)]
            count = next(
                (at for at, (word, _, _) in enumerate(words) if word in others and len(word) > 1), len(words)
            )
            if spans := [phrase[words[0][1] : end] for _, _, end in words[:count]]:
                yield mark, spans
