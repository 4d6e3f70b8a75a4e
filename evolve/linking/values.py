"""Links a question's words to values in the data, and reads its numbers and dates."""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from rapidfuzz import fuzz, process

from evolve import clock
from evolve.language.spans import NAME
from evolve.language.words import Lexicon, spoken, tokens
from evolve.linking.opposites import opposites
from evolve.linking.periods import Period, PeriodReader, covered
from evolve.linking.spellings import LONGEST_VALUE, Spellings, spelling_of
from evolve.linking.units import PERCENT, RANGE, TIME, Unit, Units
from evolve.prompts import Prompts
from evolve.sources.protocol import Cell, Source
from evolve.sources.survey.column_types import as_number

_TYPO_SIMILARITY = 85
_END_OF_RANGE = re.compile(rf"\s*{RANGE}\s*[$€£¥]?(\d{{1,3}}(?:\.\d+)?) ?([^\W\d]+)")


@dataclass(frozen=True)
class Mention:
    """A stretch of a question that may be a value."""

    start: int
    end: int
    values: dict[str, Cell]
    """What it means in each domain: columns, and `number`, `year`, `month`, `date`, `period` and `text`."""
    columns: frozenset[str] = field(default_factory=frozenset)
    doubt: float = 0.0
    """0 for the value as it is spelt, up to 1 for a likely typo."""
    reckoned: bool = False
    """It is a period that was worked out, such as "Q1 2031" or "last month"."""
    lacks_year: bool = False
    unit: Unit | None = None
    """That of a number. `values` then has the number for each column that is in another unit."""
    unfit: frozenset[str] = frozenset()
    """The columns that may not be in that unit, and that it cannot surely be converted for."""

    @property
    def is_converted(self) -> bool:
        return self.unit is not None and any("." in domain for domain in self.values)

    @property
    def is_share(self) -> bool:
        return self.unit is not None and self.unit.dimension == PERCENT

    def overlaps(self, other: "Mention") -> bool:
        return self.start < other.end and other.start < self.end


class ValueIndex:
    """The text values of a source's columns, by which the values in a question are found."""

    def __init__(self, source: Source, lexicon: Lexicon, prompts: Prompts) -> None:
        self._lexicon = lexicon
        self._numbers = {word: n for n, word in enumerate(prompts["words.numbers"].split())}
        self._scales: dict[str, float] = prompts["words.scales"]
        self._months = prompts["words.months"].split()
        self._spellings = Spellings(source)
        for table in source.survey().tables:
            for column in table.columns:
                for code, meaning in column.codes.items():
                    number = as_number(code) if column.type != "text" else None
                    value = code if number is None else bool(number) if column.type == "boolean" else number
                    self._spellings.add(meaning, table.name, column, value)
                is_text = column.type == "text" and column.role != "constant" and not column.split_into
                for each in column.allowed if is_text else ():
                    holders = self._spellings.holders(spelling_of(each))
                    held = [str(v) for name, _, v in holders if name == f"{table.name}.{column.name}"]
                    if each.strip().casefold() not in (text.strip().casefold() for text in held):
                        self._spellings.add(each, table.name, column, each)
        columns = [column for table in source.survey().tables for column in table.columns]
        named = {f"{t.name}.{c.name}": (t, c) for t in source.survey().tables for c in t.columns}
        self.units = Units({name: column for name, (_, column) in named.items()}, prompts)
        words = {word for name in named for word in spoken(name).split()}
        denied = [
            (opposite, table.name, column, other)
            for table, column in named.values()
            for opposite, other in opposites(column, prompts)
            if opposite not in words and not self._spellings.holders(opposite)
        ]
        for denial in denied:
            self._spellings.add(*denial, only_exact=True)
        self._periods = PeriodReader(prompts, self._numbers)
        self._at_present = re.compile(prompts["words.periods.at_present"])
        self._last_day = max((span.last for span in filter(None, map(covered, columns))), default=None)
        self._column_names = [f" {spoken(column.name)} " for column in columns]
        self._is_prose = bool(source.survey().documents) and not columns
        self._has_documents = bool(source.survey().documents)

    def mentions(self, question: str, vocabulary: frozenset[str] = frozenset()) -> list[Mention]:
        """All the values that it may mention, even if they overlap. A stem in `vocabulary` is no typo."""
        self._spellings.look_up(self._stretches(question[:500]))
        dates = list(self._dates(question))
        exact = list(self._exact(question, vocabulary))
        dates += self._reckoned(question, dates, exact)
        found = [*dates, *exact]
        lengths = list(self._lengths_of_time(question))
        numbers = [n for n in self._amounts(question) if not any(map(n.overlaps, (*dates, *lengths)))]
        found += [*lengths, *(each for number in numbers for each in self._with_unit(question, number))]
        found += self._typos(question, found, vocabulary)
        for quoted in re.finditer(r"""(?<!\w)(?:"([^"]+)"|'([^']+)'|‘(.+?)’)(?!\w)|“([^”]+)”""", question):
            found.append(Mention(*quoted.span(), {"text": quoted[quoted.lastindex or 0]}))
        if self._has_documents:
            found += [Mention(*name.span(), {"name": name[0]}) for name in NAME.finditer(question)]
        return list(map(_with_period, found))

    def columns_holding(self, value: str) -> set[str]:
        places = self._spellings.holders(spelling_of(value))
        return {column for column, _, held in places if held == value}

    def as_stored(self, value: str) -> str:
        """The value in the data's own letter case, where that is beyond doubt."""
        places = self._spellings.holders(spelling_of(value))
        stored = {str(held) for _, _, held in places if str(held).casefold() == value.casefold()}
        return stored.pop() if len(stored) == 1 else value

    def _stretches(self, question: str) -> Iterator[str]:
        """Each text that may be a value. One may end in a mark, as "Ltd." does, or take an apostrophe."""
        for _, start, end in self._spans(question, LONGEST_VALUE):
            yield from (question[start:end], question[start : end + 1].rstrip())
            yield re.sub("['’]s$", "", question[start:end])

    def _spans(self, question: str, longest: int) -> Iterator[tuple[str, int, int]]:
        spans = tokens(question)
        for first in range(len(spans)):
            for last in range(first, min(len(spans), first + longest)):
                yield (
                    " ".join(token for token, _, _ in spans[first : last + 1]),
                    spans[first][1],
                    spans[last][2],
                )

    def _exact(self, question: str, vocabulary: frozenset[str]) -> Iterator[Mention]:
        # In text with no spaces, a short value may be only a part of a column's name.
        names = [t for t in self._lexicon.terms(question) if t.kind == "word" and self._lexicon.knows(t.text)]
        for spelling, start, end in self._spans(question, LONGEST_VALUE):
            if any(t.start <= start and end <= t.end and end - start < t.end - t.start for t in names):
                continue
            forms = (spelling, *(spelling.removesuffix(end) for end in ("'s", "s", "es")), spelling + "s")
            if form := next((form for form in forms if self._spellings.holders(form)), None):
                said = question[start:end]
                places = self._spellings.holders(form)
                first, last = _with_marks(question, start, end, places)
                marked = question[first:last]
                # "In" and "or" are codes in some data; only the code's own spelling means the code.
                if not any(term.kind == "word" for term in self._lexicon.terms(said)):
                    places = [
                        place for place in places if place[2] == marked and start and not said.islower()
                    ]
                known = spelling in self._lexicon.degrees or self._lexicon.stem(spelling) in vocabulary
                if places and (form == spelling or (len(form) > 2 and not known)):
                    # If the question capitalises its names, a word in lower case is seldom a name.
                    titled = all(str(p[2]).istitle() and str(p[2])[:3].lower() == said[:3] for p in places)
                    plain = said.isalpha() and said.islower() and titled
                    doubt = 0.5 if plain and NAME.search(question) else 0.0 if form == spelling else 0.3
                    yield _mention(first, last, places, marked, doubt)

    def _typos(self, question: str, found: list[Mention], vocabulary: frozenset[str]) -> Iterator[Mention]:
        terms = self._lexicon.terms(question)
        strange = [
            term
            for term in terms
            if term.kind == "word" and term.key not in vocabulary and not term.is_in(found)
        ]
        starts, ends = {term.start for term in terms}, {term.end for term in terms}
        for spelling, start, end in self._spans(question, 4):
            suspect = start in starts and end in ends and any(start <= term.start < end for term in strange)
            if suspect and len(spelling) >= 5 and not re.search(r"\d", spelling):
                choices = self._spellings.with_initial(spelling[0])
                near = process.extractOne(
                    spelling, choices, scorer=fuzz.ratio, score_cutoff=_TYPO_SIMILARITY - 5
                )
                if near and near[0].count(" ") == spelling.count(" "):
                    doubt = 0.5 if near[1] >= _TYPO_SIMILARITY else 1.0
                    yield _mention(start, end, self._spellings.holders(near[0]), "", doubt)

    def _amounts(self, question: str) -> Iterator[Mention]:
        spans = tokens(question)
        for index, (token, start, end) in enumerate(spans):
            if re.fullmatch(r"(\d{1,3}(,\d{3})+|\d+)(\.\d+)?", token):
                number = float(token.replace(",", ""))
                if re.search(r"(^|[\s(])[-−]$", question[:start]):
                    number, start = -number, start - 1
            elif token in self._numbers:
                number = self._numbers[token]
            else:
                continue
            if index + 1 < len(spans) and spans[index + 1][0] in self._scales:
                number, end = number * self._scales[spans[index + 1][0]], spans[index + 1][2]
            elif (other := _END_OF_RANGE.match(question, end)) and 0 < number < float(other[1]):
                number *= self._scales.get(other[2].casefold(), 1)  # "50 to 80k"
            value = int(number) if float(number).is_integer() else number
            is_year = len(token) == 4 and isinstance(value, int) and 1000 <= value <= 2200
            end += is_year and question[end : end + 1] == "年"
            yield Mention(start, end, {"number": value, **({"year": value} if is_year else {})})

    def _with_unit(self, question: str, number: Mention) -> Iterator[Mention]:
        """The number alone, since its unit may be a column's name, and then with the word for its unit."""
        unit, end = self.units.beside(question, number.start, number.end)
        if unit is None or not self.units.measures(unit.dimension):
            yield number
            return
        amount = number.values["number"]
        values, unfit = self.units.converted(float(str(amount)), unit)
        alone = replace(number, values={"number": amount, **values}, unit=unit, unfit=unfit)
        yield from [replace(alone, end=end)] if tokens(question[number.end : end]) else []
        yield alone

    def _lengths_of_time(self, question: str) -> Iterator[Mention]:
        """As a sheet shows them: 1:30 is one and a half of the column's hours or minutes."""
        units = {name: unit for name, unit in self.units.of.items() if unit.dimension == TIME}
        for match in re.finditer(r"(?<![\d:])(\d{1,4}):([0-5]\d)(?![\d:])", question) if units else ():
            unfit = {
                name for name in self.units.columns if name not in units or units[name].size not in (60, 3600)
            }
            value, unit = int(match[1]) + int(match[2]) / 60, next(iter(units.values()))
            yield Mention(*match.span(), {"number": value}, unit=unit, unfit=frozenset(unfit))

    def _reckoned(self, question: str, dates: list[Mention], exact: list[Mention]) -> list[Mention]:
        """Where the data has "Q1" as a value, or "last year" in a column's name, the words mean that."""
        today, found = clock.today(), []
        latest = min(today, self._last_day or today)
        present = {match.start(1) for match in self._at_present.finditer(question)}
        for said in [] if self._is_prose else self._periods.read(question, today, latest):
            mention = Mention(
                said.start, said.end, said.period.values, reckoned=True, lacks_year=said.lacks_year
            )
            words = spoken(question[said.start : said.end])
            is_name = any(f" {words} " in name for name in self._column_names)
            values = [m for m in exact if not question[m.start : m.end].isdigit() and m.doubt == 0]
            is_value = any(m.overlaps(mention) and m.end - m.start > 1 for m in values)
            is_spelt = any(map(mention.overlaps, dates))
            is_undated = self._last_day is None and (said.lacks_year or str(said.period.first.year) in words)
            if said.start not in present and not (
                is_name or is_value or is_spelt or (is_undated and self._column_names)
            ):
                found.append(mention)
        return found

    def _dates(self, question: str) -> Iterator[Mention]:
        """Dates with one meaning. 03/04/2025 has two, so it stays three numbers, which no tool takes."""
        names = "|".join(f"{month}|{month[:3]}" for month in self._months)
        year, day = r"(?P<y>\d{4})", r"(?P<d>\d{1,2})(?:st|nd|rd|th)?"
        spellings = (
            rf"(?<!\d){year}\s*[-/年]\s*(?P<m>\d{{1,2}})(?!\d)\s*月?(?:[-/]?(?<=[-/月]){day}[日号]?)?",
            rf"\b(?:{day} (?:of )?)?(?P<m>{names})\.?,? (?:of )?{year}\b",
            rf"\b(?P<m>{names})\.? {day},? {year}\b",
        )
        for spelling in spellings:
            for match in re.finditer(spelling, question, re.IGNORECASE):
                short = [month[:3] for month in self._months]
                month = int(match["m"]) if match["m"].isdigit() else short.index(match["m"][:3].lower()) + 1
                try:
                    date = datetime.date(int(match["y"]), month, int(match["d"] or 1)).isoformat()
                except ValueError:
                    continue
                end = match.start() + len(match[0].rstrip())
                yield Mention(match.start(), end, {"date": date} if match["d"] else {"month": date[:7]})


def _with_period(mention: Mention) -> Mention:
    """A year, a month or a day is also a `period`: its first day, and the day after its last."""
    for domain in mention.values.keys() & {"year", "month", "date"} if not mention.columns else ():
        with suppress(ValueError, OverflowError):
            mention.values.update(Period.of(domain, mention.values[domain]).values)
    return mention


def _with_marks(question: str, start: int, end: int, places: list[tuple[str, str, Cell]]) -> tuple[int, int]:
    """The stretch with the marks around it that a value has too. They tell "B+" from "B-"."""
    said, widest = question[start:end].casefold(), (start, end)
    for _, _, value in places:
        before, found, after = str(value).strip().casefold().partition(said)
        first, last = start - len(before), end + len(after)
        is_spelt = first >= 0 and question[first:last].casefold() == before + said + after
        if found and is_spelt and last - first > widest[1] - widest[0]:
            widest = first, last
    return widest


def _mention(start: int, end: int, places: list[tuple[str, str, Cell]], said: str, doubt: float) -> Mention:
    # Of values that differ only in case or punctuation, the one spelt as in the question wins.
    ranked = sorted(places, key=lambda place: (str(place[2]).casefold() == said.casefold(), place[2] == said))
    values = {key: value for column, domain, value in ranked for key in (domain, column)}
    return Mention(start, end, values, frozenset(column for column, _, _ in places), doubt)


def longest(mentions: list[Mention]) -> list[Mention]:
    """The longest of the sure mentions, such that no two overlap."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda each: (each.doubt > 0.3, each.start - each.end)):
        if not any(mention.overlaps(other) for other in kept):
            kept.append(mention)
    return sorted(kept, key=lambda each: each.start)
