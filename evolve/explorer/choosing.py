"""How a small model reads the owner's words: it makes closed choices among what the data suggests.

The words of each sentence pick the candidates. The model says what is to be done with each, and its choice
is taken only if the sentence has a word that bears it out.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from evolve.explorer.reading import Reading
from evolve.knowledge.applying import as_if, holding
from evolve.knowledge.marks import Mark, converted, marks, own_columns
from evolve.knowledge.mentions import codes_said, marks_said
from evolve.knowledge.statements import Statement, names_table, says, stems_of, terms
from evolve.language.words import spoken
from evolve.models.tasks import Call, Task, all_of, complete
from evolve.solver.policies.guided import any_of
from evolve.sources.dialects import quote
from evolve.sources.protocol import Column, Table
from evolve.store.forms import Citation, DerivedTable, Form, Meaning
from evolve.tools.programs import identifier


@dataclass(frozen=True)
class _Unit:
    words: tuple[str, ...]
    size: float
    family: str


@dataclass(frozen=True)
class _Found:
    form: Form
    citation: Citation
    term: str = ""
    is_doubtful: bool = False


class Chooser:
    """Finds the plain kinds of rule: rows that are left out, units, codes, and simple named sets."""

    def __init__(self, reading: Reading) -> None:
        # Candidates come from the tables before any rule, so that a rule which is given twice is seen twice.
        rules = [note for note in holding(reading.env.store, reading.env.name) if note.kind == "rule"]
        unruled = [note.model_copy(update={"form": None}) for note in (*rules, *reading.replaced)]
        env = as_if(reading.env, *unruled, surveyed=True) if rules else reading.env
        self._reading, self._catalog = reading, env.catalog
        self._prompts = self._catalog.prompts
        self._columns = list(own_columns(env))
        self._marks = [
            mark for table, column in self._columns for mark in marks(self._catalog, table, column)
        ]
        self._units = [
            _Unit(tuple(words.split()), size, family)
            for family, units in self._prompts["knowledge.units"].items()
            for words, size in units
        ]

    def read(self, statements: Sequence[Statement]) -> Task[None]:
        jobs = (
            job(each)
            for job in (self._filters, self._conversions, self._codes, self._sets)
            for each in statements
        )
        for found in (each for made in (yield from all_of(jobs)) for each in made):
            self._reading.add(found.form, found.citation, found.term, proposed=found.is_doubtful)
        for statement in statements:
            for sentence in statement.sentences:
                is_command = self._has("commands", sentence) and not self._has("spares", sentence)
                if is_command and not self._reading.cites(sentence):
                    self._reading.fault(
                        sentence, f"no rows or columns of {self._catalog.name} were found for it"
                    )

    # Rows that never count.

    def _filters(self, statement: Statement) -> Task[list[_Found]]:
        defined = {sentence: term for term, sentence in terms(self._catalog, statement)}
        # Under a term's own heading, rows of some value are left out of that term alone.
        heading = stems_of(self._catalog, statement.heading)
        is_entry = any(heading and heading <= stems_of(self._catalog, term) for term in defined.values())
        sentences, asked = statement.sentences, dict[str, tuple[Mark, str, str, str]]()
        for at, sentence in enumerate(sentences):
            for mark, clause, cited in self._rows_said(sentences, at):
                term = defined.get(sentence)
                if (mark.is_flag or not is_entry) and (
                    not term or mark in marks_said(self._catalog, [mark], term)
                ):
                    following = " ".join([cited, *sentences[at + 1 : at + 2]])
                    asked.setdefault(
                        repr((mark.table.name, mark.left_out(True))), (mark, clause, cited, following)
                    )
        found = yield from all_of(self._filter(statement.origin, *each) for each in asked.values())
        return _joined(list(filter(None, found)))

    def _rows_said(self, sentences: Sequence[str], at: int) -> Iterator[tuple[Mark, str, str]]:
        """The rows that a sentence may leave out, each with its clause and the sentences to cite."""
        for clause in re.split(self._prompts["knowledge.text.clauses"], sentences[at]):
            if self._has("spares", clause) or not (
                self._has("leaves_out", clause) or self._has("keeps_only", clause)
            ):
                continue
            text, cited, said = clause, sentences[at], marks_said(self._catalog, self._marks, clause)
            if not said and self._has("refers_back", clause):
                text = cited = " ".join(sentences[at - (at > 0 and cited.startswith(clause)) : at + 1])
                said = marks_said(self._catalog, self._marks, text)
            # In "X means no show", nothing is to be left out.
            coded = [] if self._has("commands", text) else codes_said(self._catalog, said, text, text)
            explained = [mark for mark, _ in coded]
            yield from ((mark, text, cited) for mark in said if mark not in explained)

    def _filter(
        self, origin: str, mark: Mark, clause: str, cited: str, following: str
    ) -> Task[_Found | None]:
        table = mark.table.name
        choice = yield from self._choose("rows", text=clause.strip(), mark=mark)
        is_out = choice == "out" and self._has("leaves_out", clause)
        if not (is_out or (choice == "only" and self._has("keeps_only", clause))):
            return None
        referrers = [
            join.table for join in self._catalog.survey.joins if join.target_table == table != join.table
        ]
        cascades = True
        named = next((each for each in referrers if names_table(self._catalog, following, each)), None)
        if named and self._has("stays", following) and self._has("refers_back", following):
            cascades = (yield from self._choose("referrers", text=following, table=spoken(named))) == "no"
        form = mark.left_out(cascades) if is_out else mark.kept_alone(cascades)
        query = f"SELECT COUNT(*) FROM {quote(table, mark.dialect)} WHERE {form.sql}"
        kept = self._catalog.source.answer("sql", [query], {}).value[0][0]
        # To leave out most of a table is more often a misreading than a rule, so the owner is asked.
        is_clear = self._has("commands", clause) or self._has("reports", clause)
        is_doubtful = (is_out and 2 * kept < mark.table.rows) or self._has("narrows", clause) or not is_clear
        return _Found(form, Citation(origin=origin, sentence=cited), is_doubtful=is_doubtful)

    # Units.

    def _conversions(self, statement: Statement) -> Task[list[_Found]]:
        found: list[_Found] = []
        for sentence, family in product(self._with_antecedents(statement), self._prompts["knowledge.units"]):
            said = self._units_in(sentence, family)
            columns = (
                self._measured(sentence, family, said) if said and self._has("converts", sentence) else []
            )
            if not columns:
                continue
            stored = reported = said[0]
            if len(said) > 1:
                stored, reported = yield from all_of(
                    self._unit(sentence, said, kept) for kept in (True, False)
                )
            for table, column in columns:
                own = next(iter(self._units_in(spoken(column.name), family)), stored)
                # Money that is only said to be in cents is reported in whole units, whatever they are called.
                is_minor = family == "money" and len(said) == 1 and own.size == reported.size == 1
                divisor, unit = (100, "") if is_minor else (reported.size / own.size, reported.words[0])
                # A unit in the column's own name outranks the model's word on what is stored.
                if divisor != 1 and (own in said or len(said) == 1):
                    form = converted(self._catalog, table, column.name, divisor, own.words, unit)
                    found.append(_Found(form, Citation(origin=statement.origin, sentence=sentence)))
        return found

    def _with_antecedents(self, statement: Statement) -> list[str]:
        """The sentences. One such as "Show it in tonnes" is joined to that before it."""
        joined: list[str] = []
        for sentence in statement.sentences:
            has_unit = any(says(sentence, word) for unit in self._units for word in unit.words)
            names_one = any(says(sentence, column.name) for _, column in self._columns)
            leans = joined and has_unit and not names_one and self._has("refers_back", sentence)
            joined.append(f"{joined.pop()} {sentence}" if leans else sentence)
        return joined

    def _units_in(self, text: str, family: str) -> list[_Unit]:
        found = []
        # In text without spaces, one unit's name may be a part of another's, so the longer goes first.
        for unit in sorted(self._units, key=lambda unit: -len(unit.words[0])):
            if unit.family == family and (
                word := next((each for each in unit.words if says(text, each)), "")
            ):
                found.append(unit)
                text = text if word.isascii() else text.replace(word, " ")
        return sorted(found, key=lambda unit: unit.size)

    def _measured(self, sentence: str, family: str, said: list[_Unit]) -> list[tuple[Table, Column]]:
        """The columns that the sentence names. If it names none, those whose names hold a unit, or money."""
        numeric = [
            (t, c)
            for t, c in self._columns
            if c.type in ("integer", "real") and c.role not in ("key", "year")
        ]
        numeric = [(t, c) for t, c in numeric if not c.codes and "per" not in spoken(c.name).split()]
        money, stems = (
            stems_of(self._catalog, self._prompts["knowledge.text.money"]),
            stems_of(self._catalog, sentence),
        )
        unit_words = stems_of(self._catalog, " ".join(w for unit in self._units for w in unit.words))
        own = {column.name: stems_of(self._catalog, spoken(column.name)) for _, column in numeric}
        with_unit = [(t, c) for t, c in numeric if self._units_in(spoken(c.name), family)]
        if family == "money" and self._has("all_money", sentence):
            monetary = [(t, c) for t, c in numeric if c.type == "integer" and self._is_money(c, money)]
            spelt = [(t, c) for t, c in numeric if says(sentence, c.name)]
            return list({id(c): (t, c) for t, c in (*(with_unit or monetary), *spelt)}.values())
        named = [
            (t, c) for t, c in numeric if says(sentence, c.name) or set() < own[c.name] - unit_words <= stems
        ]
        named = [(t, c) for t, c in named if names_table(self._catalog, sentence, t.name)] or named
        return named or (with_unit if family == "money" or len(said) > 1 else [])

    def _is_money(self, column: Column, money: set[str]) -> bool:
        words = spoken(column.name).split()
        return self._catalog.lexicon.stem(words[-1]) in money or words[-1] in ("total", "amt")

    def _unit(self, sentence: str, said: list[_Unit], stored: bool) -> Task[_Unit]:
        spelt = {next(word for word in unit.words if says(sentence, word)): unit for unit in said}
        return spelt[(yield from self._choose("unit", list(spelt), text=sentence, stored=stored))]

    # Codes.

    def _codes(self, statement: Statement) -> Task[list[_Found]]:
        asked = [
            (mark, sentence, spans)
            for sentence in statement.sentences
            for mark, spans in codes_said(self._catalog, self._marks, sentence, statement.text)
        ]
        meanings = yield from all_of(
            self._choose("code", spans, text=sentence, column=mark.column.name, value=mark.value)
            for mark, sentence, spans in asked
        )
        codes: dict[tuple[str, str], dict[str, tuple[str, str]]] = {}
        for (mark, sentence, _), meaning in zip(asked, meanings, strict=True):
            if meaning != "nothing":
                codes.setdefault((mark.table.name, mark.column.name), {}).setdefault(
                    str(mark.value), (meaning, sentence)
                )
        found = []
        for (table, column), read in codes.items():
            words = [meaning for meaning, _ in read.values()]
            sure = {
                value: meaning for value, (meaning, _) in sorted(read.items()) if words.count(meaning) == 1
            }
            places = [statement.sentences.index(sentence) for _, sentence in read.values()]
            cited = " ".join(statement.sentences[min(places) : max(places) + 1])
            if sure:
                form = Meaning(table=table, column=column, codes=sure)
                found.append(_Found(form, Citation(origin=statement.origin, sentence=cited)))
        return found

    # Named sets.

    def _sets(self, statement: Statement) -> Task[list[_Found]]:
        found = []
        for term, sentence in terms(self._catalog, statement):
            said = [
                m
                for m in marks_said(self._catalog, self._marks, sentence)
                if names_table(self._catalog, term, m.table.name)
            ]
            if not (said and self._is_only_about(sentence, term, said)):
                continue
            votes = yield from all_of(
                self._choose(
                    "member", text=sentence, term=term.lower(), column=mark.column.name, value=mark.value
                )
                for mark in said
            )
            if set(votes) == {"yes"}:
                table, dialect = said[0].table.name, said[0].dialect
                test = (
                    f"{quote(said[0].column.name, dialect)} IN ({', '.join(sorted(m.literal for m in said))})"
                )
                adjectives = [word for word in term.split() if not names_table(self._catalog, word, table)]
                name = identifier(
                    " ".join([*adjectives, table]), [t.name for t in self._catalog.survey.tables]
                )
                form = DerivedTable(name=name, sql=f"SELECT * FROM {quote(table, dialect)} WHERE {test}")
                found.append(_Found(form, Citation(origin=statement.origin, sentence=sentence), term))
        return found

    def _is_only_about(self, sentence: str, term: str, said: list[Mark]) -> bool:
        """Whether a list of one column's values is all that the definition says."""
        first = said[0]
        if any(mark.column != first.column or mark.value is None or mark.is_negated for mark in said):
            return False
        rest = re.sub(r"\([^)]*\)|（[^）]*）", " ", sentence)
        for words in (first.column.name, *(str(mark.value) for mark in said)):
            while place := says(rest, words):
                rest = f"{rest[: place.start()]} {rest[place.end() :]}"
        known = f"{term} {spoken(first.column.name)} {self._prompts['knowledge.text.plain']}"
        cues = {each.key for each in self._catalog.lexicon.terms(rest) if each.kind == "cue"}
        return stems_of(self._catalog, rest) <= stems_of(self._catalog, known) and cues <= {"or", "count"}

    def _has(self, kind: str, text: str) -> bool:
        return bool(re.search(self._prompts[f"knowledge.text.{kind}"], text, re.IGNORECASE))

    def _choose(self, question: str, spans: Sequence[str] = (), **variables: object) -> Task[str]:
        """One of the spans, or the key of one of the question's own choices."""
        path, lead = f"knowledge.choose.{question}", self._prompts["knowledge.choose.lead"]
        choices: dict[str, str] = {
            words: key for key, words in self._prompts[path].get("choices", {}).items()
        }
        choices |= {span: span for span in spans}
        call = Call("note", self._prompts.messages(path, **variables), lead, f" ({any_of(choices)})")
        reply = yield from complete(call)
        return choices.get(
            reply.text.removeprefix(lead).strip(), next(iter(spans[: question == "unit"]), "nothing")
        )


def _joined(found: list[_Found]) -> list[_Found]:
    """ "Only A or B" keeps the rows of either value, where two filters would keep none."""
    kept: dict[object, _Found] = {}
    for each in found:
        form = each.form
        column, is_only, _ = getattr(form, "sql", "").partition(" = ")
        key = (getattr(form, "table", ""), column, each.citation.sentence) if is_only else id(each)
        if earlier := kept.get(key):
            sql = f"{getattr(earlier.form, 'sql', '')} OR {getattr(form, 'sql', '')}"
            each = replace(each, form=form.model_copy(update={"sql": sql}))
        kept[key] = each
    return list(kept.values())
