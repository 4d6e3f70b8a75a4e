"""From a question to the likeliest queries for it, each as a tool that is not stored."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise, product

from evolve.answering.composer.parses import Parse, parses
from evolve.answering.composer.parts import Features, score, summed
from evolve.answering.composer.phrases import Phraser
from evolve.answering.composer.pieces import Finder, Pieces
from evolve.answering.composer.planning import queries
from evolve.answering.composer.sentence import Word
from evolve.catalog import Catalog
from evolve.language.words import spoken, tokens
from evolve.linking.linker import Linker
from evolve.matching.matcher import Match, ranked
from evolve.matching.misreadings import role_in_doubt, unit_in_doubt
from evolve.query.schema import Schema
from evolve.query.tree import Aggregate, Expression, Link, Place, Query, places
from evolve.query.writer import write
from evolve.query.written import WrittenQuery
from evolve.sources.domains import free_parameter
from evolve.tools.programs import tool_source
from toolstore import Tool
from toolstore.records import Field

COMPOSED = "composed"

_MOST_WORDS = 60
_MOST_WRITTEN = 16
# A column that is further than this from the word, in meaning, is only a guess at it.
_FAR_FETCHED = {"by_meaning": 0.4, "misfit": 0.65}
_SHOWN = ("field", "identity")
_MAY_BE_CONDITIONS = (
    "left_value",
    "left_cue",
    "left_proper",
    "left_modifier",
    "left_known",
    "left_unknown",
    "left_asked",
    "left_not",
)


class Composer:
    """Builds new queries from the words of a question, with no language model."""

    def __init__(self, catalog: Catalog, linker: Linker) -> None:
        self._catalog, self._prompts = catalog, catalog.prompts
        self._schema = Schema(catalog)
        self._finder = Finder(catalog, self._schema, linker)
        keys = Counter((key.table, key.other_table) for key in self._schema.joins.keys)
        self._with_two_roles = {table for (table, _), count in keys.items() if count > 1}

    @staticmethod
    def serves(catalog: Catalog) -> bool:
        """Whether the source is a set of tables, asked about in a language that has phrases."""
        is_data = bool(catalog.kind.tables) and not catalog.survey.functions
        return is_data and bool(catalog.prompts["composing.phrases"])

    def compose(self, question: str) -> list[Match]:
        """The likeliest come first."""
        if len(tokens(question)) > _MOST_WORDS or re.match(self._prompts["composing.beyond"], question):
            return []
        schema, pieces = self._schema, self._finder.find(question)
        parts = Phraser(self._catalog, schema, self._finder.runs, pieces).parts()
        planned = [
            (
                query,
                parse,
                summed(_features(pieces, parse, query, features), self._misfits(pieces, parse, query)),
            )
            for parse in parses(schema, pieces, parts)
            for query, features in queries(schema, pieces.words, parse)
        ]
        best: dict[Query, tuple[Parse, Features]] = {}
        for query, parse, features in sorted(planned, key=lambda each: -score(each[2])):
            if len(best) < _MOST_WRITTEN:
                best.setdefault(query, (parse, features))
        matches = [self._match(pieces, query, *each) for query, each in best.items()]
        # Where two queries are written alike, the likelier one is kept.
        matches.sort(key=lambda match: match.score)
        return ranked({(match.tool.code, repr(match.arguments)): match for match in matches}.values())

    def _misfits(self, pieces: Pieces, parse: Parse, query: Query) -> Features:
        """Where a name, or a question word, is at odds with the columns that were chosen."""
        features, words = Counter[str](), pieces.words
        for part, following in pairwise(parse):
            between = words[part.after : following.first + 1]
            # "The most loaded shelf" is a shelf, and no amount.
            is_adjective = part.kind == "total" and following.kind == "thing" and len(between) == 1
            features["total_as_adjective"] += is_adjective and not between[0].heading
            if part.table == following.table or any(word.heading for word in between):
                continue
            if part.kind == "thing" and following.kind in _SHOWN and part.after == following.first:
                features["compound_astray"] += 1
            elif part.kind in _SHOWN and following.kind == "thing" and all(w.empty for w in between[:-1]):
                features["of_astray"] += 1
        roles = self._prompts["composing.roles"].get(words[0].text, "").split()
        shown = {self._schema.column(place).role for place in places(*query.select) if place.column}
        features["constant_shown"] += shown == {"constant"}
        features["self_link"] += not self._with_two_roles.isdisjoint(_tables(parse))
        # In "Who is the owner?", the name says what is wanted.
        is_named = any(part.kind in _SHOWN and words[part.first].heading for part in parse[:1] if part.first)
        features["role_unheeded"] += bool(roles) and shown.isdisjoint(roles) and not is_named
        return features

    def _match(self, pieces: Pieces, query: Query, parse: Parse, features: Features) -> Match:
        named = self._named(pieces, parse)
        written = write(query, self._schema, named)
        joined = {table for link in written.links for table in (link.table, link.other_table)}
        joined -= {part.through[0].other_table for part in parse if part.through}
        in_doubt = [link for link in written.chosen if self._schema.joins.is_in_doubt(link, named)]
        of_joins = {"bridge": len(joined - _tables(parse)), "join_in_doubt": bool(in_doubt)}
        ignored = list(dict.fromkeys(_ignored(pieces, parse, features)))
        features = summed(features, of_joins)
        match = Match(self._tool(query, written), written.arguments, features, ignored, score(features))
        match.doubts = list(dict.fromkeys(self._doubts(pieces, parse, written, in_doubt)))
        return match

    def _named(self, pieces: Pieces, parse: Parse) -> set[Place]:
        """What decides between joins. The words that give a value its role say nothing of other joins."""
        taken = {at for part in parse if part.has_role for at in range(part.first, part.after)}
        named = {
            each.place
            for each in pieces.parts
            if each.place and "loose" not in each.features and not each.has_role and each.first not in taken
        }
        roles, spelt = self._catalog.roles, [word.text for word in pieces.words]
        for keys in roles.groups:
            if said := roles.said(keys, spelt, taken) or roles.plain(keys):
                named -= {Place(key.table, key.column) for key in keys}
                named |= {Place(key.table, key.column) for key in said}
        return named

    def _doubts(
        self, pieces: Pieces, parse: Parse, written: WrittenQuery, links: list[Link]
    ) -> Iterator[str]:
        for keys in self._catalog.roles.groups:
            if any({link.table, link.other_table} == {keys[0].table, keys[0].target} for link in links):
                yield role_in_doubt([key.name for key in keys])
        for part, ((first, after), mention) in product(parse, pieces.measured.items()):
            column = f"{part.table}.{part.place.column}" if part.place else ""
            if part.first <= first and after <= part.after and column in mention.unfit:
                yield unit_in_doubt(column)
        if written.may_miscount:
            yield "A join repeats the rows that are summed, so the total may be wrong."

    def _tool(self, query: Query, written: WrittenQuery) -> Tool:
        parameters = [free_parameter(name, value) for name, value in written.arguments.items()]
        return Tool(
            name=COMPOSED,
            code=tool_source(COMPOSED, parameters, self._prompts["composing.description"], written.body),
            description="",
            source=self._catalog.name,
            parameters=parameters,
            result=[Field(name=_heading(each)) for each in query.select],
            origin=COMPOSED,
        )


def _features(pieces: Pieces, parse: Parse, query: Query, of_planning: Mapping[str, int]) -> Features:
    """Those of the parts, of the words that are left over, of planning, and of the whole."""
    cues = {part.operator for part in pieces.parts if part.kind == "cue"}
    sums_up = any(isinstance(each, Aggregate) for each in query.select)
    sums_up |= any(part.kind in ("rank", "tally") for part in parse) or bool(
        of_planning.get("extreme_with_row")
    )
    whole = {
        "bias": 1,
        "table": max(0, len(_tables(parse)) - 1),
        "each_unheeded": "each" in cues and not query.groups and sums_up,
        "both_unheeded": "both" in cues and not of_planning.get("and_as_both"),
    }
    return summed(
        whole,
        of_planning,
        Counter(part.kind for part in parse),
        Counter(feature for _, feature in _left_over(pieces, parse)),
        *(part.features for part in parse),
    )


def _ignored(pieces: Pieces, parse: Parse, features: Features) -> Iterator[str]:
    """Words that may be conditions, and that the query has no place for."""
    yield from (word.text for word, feature in _left_over(pieces, parse) if feature in _MAY_BE_CONDITIONS)
    yield from (pieces.words[p.first].text for p in pieces.parts if f"{p.operator}_unheeded" in features)
    yield from (word.text for word in pieces.words[:1] if "role_unheeded" in features)
    for part in parse:
        if part.function in ("sum", "avg") and "total_of_repeats" in features:
            yield pieces.words[part.first].text
        if any(part.features.get(feature, 0) > limit for feature, limit in _FAR_FETCHED.items()):
            covered = zip(pieces.words[part.first : part.after], pieces.left[part.first :], strict=False)
            yield from (word.text for word, left in covered if left not in ("", "left_known", "left_value"))
    for part, following in pairwise(parse):
        # "Leather" is near to "book" in meaning, and in "leather books" is no other word for it.
        modifies = part.after == following.first and not pieces.words[following.first].heading
        if part.kind == "thing" and modifies and pieces.left[part.first] == "left_modifier":
            yield pieces.words[part.first].text


def _left_over(pieces: Pieces, parse: Parse) -> list[tuple[Word, str]]:
    covered = {at for part in parse for at in range(part.first, part.after)}
    return [
        (word, pieces.left[at])
        for at, word in enumerate(pieces.words)
        if at not in covered and pieces.left[at]
    ]


def _tables(parse: Parse) -> set[str]:
    return {part.table for part in parse if part.table}


def _heading(shown: Expression) -> str:
    (place,) = places(shown)
    name = place.period or place.column
    return "_".join([shown.function, *spoken(name).split()]) if isinstance(shown, Aggregate) else name
