"""Checks a guess against the words of its question. The same checks hold for rules and for a weak model."""

import re
from collections.abc import Iterator
from functools import cached_property

from sqlglot import exp

from evolve.answering.candidates import Candidate
from evolve.answering.languages import is_foreign
from evolve.answering.shapes import asks, is_a_tie, misfits
from evolve.answering.slips import slips
from evolve.answering.unheeded import unheeded
from evolve.catalog import Catalog
from evolve.language.words import Term, spoken, tokens
from evolve.linking.linker import RELATED, Linked
from evolve.linking.names import names_of
from evolve.matching.matcher import Matcher
from evolve.prompts import Prompts
from evolve.sources.protocol import ORDERED_ROLES
from evolve.tools.queries import ParsedQuery
from toolstore.records import masked

_SURELY_THE_VALUE = 0.3
_SPELT_ALIKE = 0.75
_IDLE_LISTS = ("empty", "light", "tails", "quantities", "dates", "whole_name", "narrowing", "fronting")
"""The composer's lists of words that name nothing."""


class Checker:
    """Finds what a candidate leaves out, puts in the place of something else, or gives in the wrong shape."""

    def __init__(self, catalog: Catalog, matcher: Matcher) -> None:
        self._catalog, self._matcher, self._linker = catalog, matcher, matcher.linker

    def check(self, question: str, candidate: Candidate, say: Prompts) -> None:
        """Add the candidate's faults and doubts."""
        linked = self._linker.link(question)
        queries = [ParsedQuery(sql, self._catalog.survey) for sql in candidate.result.queries]
        reads = self._reads(candidate, queries)
        candidate.faults += self._of_dropped_words(candidate, reads, say)
        if not candidate.result.found or candidate.result.read_prose or not self._catalog.kind.tables:
            return
        if faults := list(misfits(self._catalog, question, candidate.rows, queries, say)):
            candidate.faults, candidate.is_misshapen = [*faults, *candidate.faults], True
        elif is_a_tie(self._catalog, question, candidate.rows, queries, say):
            candidate.doubts.append(say["answering.doubts.tie"])
        self._note_typos(linked, candidate, say)
        if reads and not is_foreign(self._catalog, question):
            candidate.doubts += self._of_words(linked, candidate, reads, say)
            candidate.doubts += self._of_result(linked, queries, say) if not candidate.doubts else []
            if not candidate.doubts:
                candidate.doubts += dict.fromkeys(unheeded(self._catalog, linked, queries, reads, say))
            is_a_models = candidate.match is None or candidate.match.tool.is_drill
            if is_a_models and len(queries) == 1 and queries[0].is_parsed:
                candidate.faults += slips(self._catalog, linked, queries[0], say)

    def of_owners_tool(self, question: str, candidate: Candidate, say: Prompts) -> list[str]:
        """Signs that the question only resembles the tool's: "profit" for "revenue", a rate for a list."""
        catalog, names, match = self._catalog, self._catalog.names, candidate.match
        if not (match and candidate.result.found and catalog.kind.tables) or match.is_made_for(question):
            return []
        queries = [ParsedQuery(sql, catalog.survey) for sql in candidate.result.queries]
        # A share may be worked out in Python, where no query shows it, so the tool's own words decide.
        shares = set(say["answering.computed_columns"].split())
        columns = map(spoken, [*candidate.result.columns, *match.tool.reads])
        own_words = _words(" ".join([*match.tool.texts(), *columns]))
        if not shares.isdisjoint(_words(question)) and shares.isdisjoint(own_words):
            return [say["answering.doubts.not_worked_out"]]
        if faults := list(misfits(catalog, question, candidate.rows, [], say)):
            return faults
        # The tool's texts have a mark in place of each value, which no question has to say.
        said = {term.key for term in names.terms(f"{question} {masked('{value}')}")}
        own = [{term.key for term in names.terms(text) if term.kind == "word"} for text in match.tool.texts()]
        if is_foreign(catalog, question) or any(words <= said for words in own):
            return []
        linked = self._linker.link(question)
        return list(self._of_words(linked, candidate, self._reads(candidate, queries), say))

    def _of_dropped_words(self, candidate: Candidate, reads: set[str], say: Prompts) -> Iterator[str]:
        """Those that the matcher or the composer had no place for, but for the unit of a column read."""
        names, match = self._catalog.names, candidate.match
        units = names.units & {word.key for name in reads for word in self._words_of(name)}
        idle = units | (names.stems_of(say["answering.idle"].split()) - names.stems)
        idle = units if match and match.features.get("left_value") else idle
        # "Who" is read as "person", and any name answers it.
        if any(isinstance(cell, str) for row in candidate.rows[:1] for cell in row):
            idle = idle | (names.stems_of([self._catalog.prompts["readings.person"]]) - names.stems)
        if match and (dropped := [word for word in match.ignored if names.word(word).key not in idle]):
            yield say.text("answering.doubts.no_place", words=dropped)
            yield from [say["answering.doubts.value_left"]] if match.features.get("left_value") else []

    def _note_typos(self, question: Linked, candidate: Candidate, say: Prompts) -> None:
        """A name that the data lacks may be a typo of another, or somebody else's."""
        used = " ".join(f"{a.args} {[*a.kwargs.values()]}" for a in candidate.result.accesses)
        used += f" {[[*call.arguments.values()] for call in candidate.calls]}"
        sure = [each for each in question.mentions if each.doubt <= _SURELY_THE_VALUE]
        for mention in (each for each in question.mentions if each not in sure):
            said = question.text[mention.start : mention.end]
            for column in sorted(mention.columns):
                value = str(mention.values[column])
                is_said = any(value in each.values.values() for each in sure) or _words(said) == _words(value)
                if not is_said and (repr(value) in used or repr(value)[1:-1] in used.split("'")):
                    candidate.doubts.append(say.text("answering.doubts.typo", said=said, value=value))
                    is_a_name = self._catalog.columns[column].role == "label" or said[0].isupper()
                    candidate.is_withheld |= is_a_name
                    break

    def _of_words(
        self, question: Linked, candidate: Candidate, reads: set[str], say: Prompts
    ) -> Iterator[str]:
        """The words that nothing in the query accounts for. One that is only like a column is a stand-in."""
        names, linker = self._catalog.names, self._linker
        read = [word for name in sorted(reads) for word in self._words_of(name)]
        own = candidate.match.tool.texts() if candidate.match else []
        known = {term.key for text in own for term in names.terms(text)}
        known |= set() if own else names.stems_of(say["readings.periods"].values())
        ignored = candidate.match.ignored if candidate.match else []
        if any(key.name in reads for keys in self._catalog.roles.groups for key in keys):
            known |= names.stems_of(said for _, said in self._catalog.prompts["words.roles.synonyms"])
        # The check of its shape has dealt with these.
        known |= names.stems_of([asks("computed", question.text, say)])
        # "Big" and "old" are about some quantity or date.
        if any(self._catalog.columns[n].role in ORDERED_ROLES for n in reads & self._catalog.columns.keys()):
            known |= names.stems_of(self._catalog.lexicon.dimensions)
        units = [term for term in linker.terms(question) if term.key in names.units]
        for term in (*linker.without_background(question), *units):
            if term.kind != "word" or term.key in known | names.subject or term.text in ignored:
                continue
            if term.is_in(question.mentions) or self._is_idle(question.text, term):
                continue
            if any((names.by_spelling(term, word) or 0) >= _SPELT_ALIKE for word in read):
                continue
            if term.key in names.stems - names.units or self._is_taught(term, reads):
                continue
            likeness, word = max(
                ((linker.likeness(term, word).amount, word.text) for word in read), default=(0, "")
            )
            if likeness >= RELATED:
                # If it is all that is asked about, the data lacks the answer. Rows have many nouns, though.
                others = [t for t in linker.terms(question) if t != term and t.key not in ("sum", "avg")]
                candidate.is_withheld |= not others
                yield say.text("answering.doubts.stand_in", word=term.text, name=word)
            else:
                yield say.text("answering.doubts.no_place", words=[term.text])

    def _of_result(self, question: Linked, queries: list[ParsedQuery], say: Prompts) -> Iterator[str]:
        """A total of a column that the question does not name, or bare keys that it does not ask for."""
        names, words = self._catalog.names, _words(question.text)
        said = [names.word(word) for word in words]
        light = names.stems_of(self._catalog.prompts["composing"].get("light", "").split())

        def is_said(word: Term) -> bool:
            return any((names.by_spelling(each, word) or 0) >= _SPELT_ALIKE for each in said)

        for query, shown in ((q, each.unalias()) for q in queries if q.is_parsed for each in q.tree.selects):
            column = shown.find(exp.Column)
            if not (column and (place := query.place(column))):
                continue
            table, name = place[0].name, f"{place[0].name}.{place[1].name}"
            # "Hours" does not name an hourly rate.
            unsaid = set(say["answering.periodic"].split()) - set(words)
            is_periodic = shown is column and any(word.text in unsaid for word in self._words_of(name))
            if is_periodic or isinstance(shown, exp.Sum | exp.Avg):
                own = [w for w in self._words_of(name) if w.key not in light and w.text not in unsaid]
                is_implied = any(w in self._catalog.lexicon.dimensions for w in words)
                is_taught = any(name in self._taught.get(each.key, ()) for each in said)
                if own and not (is_implied or is_taught or any(map(is_said, own))):
                    yield say.text("answering.doubts.unsaid_column", name=place[1].name)
            elif isinstance(shown, exp.Count) and place[1].role != "key":
                # "How many loans are due?" asks for no number of due dates.
                tails = self._catalog.prompts["composing"].get("tails", "").split()
                own = [w for w in names.words(place[1].name) if w.key not in light and w.text not in tails]
                periods = " ".join(say["readings.periods"].values()) * (place[1].role == "date")
                if own[1:] and not any(map(is_said, [own[-1], *names.words(periods)])):
                    yield say.text("answering.doubts.unsaid_column", name=place[1].name)
            elif shown is column and place[1].role == "key" and len(query.tree.selects) == 1:
                own_name = " ".join(word.key for word in names.words(table))
                is_named = own_name in " ".join(each.key for each in said)
                if not (is_named or all(map(is_said, names.words(place[1].name)))):
                    yield say.text("answering.doubts.unasked_column", name=name)

    def _is_idle(self, question: str, term: Term) -> bool:
        """Whether the word only asks, compares, or says how two things are related."""
        prompts = self._catalog.prompts
        if term.pointed_at or term.text in self._idle:
            return True
        is_noun = re.search(prompts["answering.before_a_noun"], question[: term.start].casefold())
        return not is_noun and bool(
            re.compile(prompts["answering.verb"]).match(question.casefold(), term.start)
        )

    def _is_taught(self, term: Term, reads: set[str]) -> bool:
        """Whether checked tools use the word, and the query reads the columns that they all read."""
        columns = self._taught.get(term.key)
        return columns is not None and columns <= reads

    @cached_property
    def _taught(self) -> dict[str, set[str]]:
        """For each word in the questions of the owner's and of checked tools, what all those tools read."""
        taught: dict[str, set[str]] = {}
        for tool in (each for each in self._matcher.tools.values() if each.made_by != "builtin"):
            for stem in {term.key for text in tool.texts() for term in self._catalog.names.terms(text)}:
                taught[stem] = taught.get(stem, set(tool.reads)) & set(tool.reads)
        return taught

    @cached_property
    def _idle(self) -> set[str]:
        composing = self._catalog.prompts["composing"]
        listed = [*composing.get("cues", {}).values(), *(composing.get(key, "") for key in _IDLE_LISTS)]
        return set(_words(" ".join([*listed, self._catalog.prompts["answering.idle"]])))

    def _words_of(self, name: str) -> list[Term]:
        named = self._catalog.columns.get(name) or next(
            (table for table in self._catalog.survey.tables if table.name == name), None
        )
        return [
            word for each in (names_of(named) if named else []) for word in self._catalog.names.words(each)
        ]

    def _reads(self, candidate: Candidate, queries: list[ParsedQuery]) -> set[str]:
        tools = filter(None, (self._matcher.tools.get(call.tool) for call in candidate.calls))
        return {name for query in queries for name in query.reads()}.union(*(tool.reads for tool in tools))


def _words(text: str) -> list[str]:
    return [word for word, _, _ in tokens(text)]
