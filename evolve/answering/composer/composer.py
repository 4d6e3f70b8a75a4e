"""From a question to the likeliest queries for it, each as a tool that is not stored."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product

from evolve.answering.composer.forms import Figure, Form, Forms, within_groups
from evolve.answering.composer.parses import Parse, parses
from evolve.answering.composer.parts import Features, score, summed
from evolve.answering.composer.phrases import Phraser
from evolve.answering.composer.pieces import Finder, Pieces
from evolve.answering.composer.planning import queries
from evolve.answering.composer.rivals import rivals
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
from evolve.tools.queries import ParsedQuery
from toolstore import Tool
from toolstore.records import Field

COMPOSED = "composed"

_MOST_WORDS = 60
_MOST_WRITTEN, _WITH_RIVALS = 16, 3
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


@dataclass(frozen=True)
class _Plan:
    """One reading of a question, before it is written as SQL."""

    pieces: Pieces
    whole: Parse
    parse: Parse
    form: Form
    query: Query
    figure: Figure
    features: Features

    @property
    def score(self) -> float:
        return score(self.features) + math.log(self.figure.likelihood)


class Composer:
    """Builds new queries from the words of a question, with no language model."""

    def __init__(self, catalog: Catalog, linker: Linker) -> None:
        self._catalog, self._prompts = catalog, catalog.prompts
        self._schema = Schema(catalog)
        self._finder = Finder(catalog, self._schema, linker)
        self._forms = Forms(catalog.prompts, self._schema, linker)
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
        plans: list[_Plan] = []
        for form in self._forms.of(question):
            pieces = self._finder.find(form.plain)
            parts = Phraser(self._catalog, self._schema, self._finder.runs, pieces).parts()
            for parse in parses(self._schema, pieces, parts):
                plans += self._plans(pieces, parse, parse, form)
                for rest, within in within_groups(self._schema, parse) if form.plain == question else []:
                    plans += self._plans(pieces, parse, rest, within)
        best: dict[tuple[Query, str], _Plan] = {}
        for plan in sorted(plans, key=lambda each: -each.score):
            if len(best) < _MOST_WRITTEN:
                best.setdefault((plan.figure.query, plan.form.plain), plan)
        written = {id(match := self._match(plan)): (match, plan) for plan in best.values()}
        # Where two queries are written alike, the likelier one is kept.
        matches = sorted((match for match, _ in written.values()), key=lambda match: match.score)
        matches = ranked({(match.tool.code, repr(match.arguments)): match for match in matches}.values())
        for match in matches[:_WITH_RIVALS]:
            match.rivals = list(self._rivals(match, written[id(match)][1]))
        return matches

    def _plans(self, pieces: Pieces, whole: Parse, parse: Parse, form: Form) -> Iterator[_Plan]:
        """`whole` has the parts that the form has taken for itself, besides those of `parse`."""
        for query, of_planning in queries(self._schema, pieces.words, parse):
            features = summed(
                _features(pieces, whole, query, of_planning), self._misfits(pieces, parse, query)
            )
            if whole != parse:
                # The group is heeded, and is no column that is shown late.
                late = sum("shown_late" in part.features for part in whole if part not in parse)
                features = summed({**features, "each_unheeded": 0}, {"shown_late": -late})
            for figure in form.figures(query):
                # One figure is not one for each of something.
                is_lone = bool(figure.heading) and any(part.operator == "each" for part in pieces.parts)
                own = {**features, "each_unheeded": 1} if is_lone else features
                yield _Plan(pieces, whole, parse, form, query, figure, own)

    def _rivals(self, match: Match, plan: _Plan) -> Iterator[tuple[float, Match]]:
        """They have a place for the same words, and so the same faults."""
        for share, parse in rivals(self._schema, self._prompts, plan.pieces.words, plan.parse, plan.query):
            if rival := next(self._plans(plan.pieces, plan.whole, parse, plan.form), None):
                yield share, replace(self._match(rival), ignored=match.ignored)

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

    def _match(self, plan: _Plan) -> Match:
        pieces, parse, features, figure = plan.pieces, plan.whole, plan.features, plan.figure
        named = self._named(pieces, parse)
        written = write(figure.query, self._schema, named)
        if figure.finish:
            parsed = ParsedQuery(written.sql, self._catalog.survey)
            written.sql = parsed.sql(figure.finish(parsed.tree))
        joined = {table for link in written.links for table in (link.table, link.other_table)}
        joined -= {part.through[0].other_table for part in parse if part.through}
        in_doubt = [link for link in written.chosen if self._schema.joins.is_in_doubt(link, named)]
        of_joins = {"bridge": len(joined - _tables(parse)), "join_in_doubt": bool(in_doubt)}
        ignored = list(dict.fromkeys(_ignored(pieces, parse, features)))
        tool, odds = self._tool(figure, written), plan.score + score(of_joins)
        match = Match(tool, written.arguments, summed(features, of_joins), ignored, odds)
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

    def _tool(self, figure: Figure, written: WrittenQuery) -> Tool:
        # Some engines give a truth as 0 or 1.
        body = f"{written.body}[0][0] == 1" if figure.is_yes_or_no else written.body
        shown = figure.query.select[:-1] if figure.finish else figure.query.select
        parameters = [free_parameter(name, value) for name, value in written.arguments.items()]
        return Tool(
            name=COMPOSED,
            code=tool_source(COMPOSED, parameters, self._prompts["composing.description"], body),
            description="",
            source=self._catalog.name,
            parameters=parameters,
            result=[
                Field(name=name) for name in ([figure.heading] if figure.heading else map(_heading, shown))
            ],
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
        "each_unheeded": "each" in cues and bool(query.limit or not query.groups) and sums_up,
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
        # In "2 or 3 shelves", the numbers count shelves.
        last = pieces.words[part.after - 1].text
        is_number = (
            part.kind == "test" and part.operator in ("", "equals") and last.isdigit() and len(last) < 4
        )
        if is_number and modifies and following.kind == "thing":
            yield last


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
