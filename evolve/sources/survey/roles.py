"""Decides what each column is for, from its name and its values."""

import re
from dataclasses import dataclass
from itertools import product

from evolve.sources.protocol import Role
from evolve.sources.survey.names import IDENTIFYING, NUMBERING, Words, entity, names_entity, words
from evolve.sources.survey.profiles import Profile


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(word for entry in text.split() for word in words(entry))


_CODES = _vocabulary("""
    zip zipcode postcode postalcode postal phone telephone tel mobile fax email mail url uri link website
    isbn issn ssn iban sku ean upc barcode serial pin password hash token ip fips iso
    latitude longitude lat lon lng coordinate timestamp
""")
_RANKS = _vocabulary("rank ranking position pos place index idx row seq sequence unnamed")
_QUANTITIES = _vocabulary("""
    count total sum amount price cost fee salary wage revenue income sales quantity qty average avg mean
    rate ratio percent score size length width height weight area volume distance duration capacity age of
""")
_YEARS = _vocabulary("year yr fy season founded established built born opened released since vintage")
_KINDS = _vocabulary("""
    type kind class category group status level tier grade stage gender sex flag month weekday quarter
    country nationality region state province city department language color colour brand currency
    origin channel method mode segment zone
""")
_SHORT_KINDS = frozenset({"cd", "stat", "sts", "typ", "cat", "flg", "ind", "lvl", "grp"})
_PARTIES = _vocabulary("manager supervisor owner author customer client supplier vendor employee user by")
_MOMENTS = _vocabulary("time date datetime dt ts epoch at created updated modified")
_PROSE = _vocabulary("description desc comment note remark detail summary text body message address street")
_NAMING = _vocabulary("name title label headline caption")
_NAME_PARTS = _vocabulary("first last given family sur fore f l")
_WHOLE_NAMES = _vocabulary("full display common short official user nick")

_SPELT = re.compile(r"[^\W\d_]{2}")
_WRITTEN_DATE = re.compile(
    r"(?i)(?:\d{1,2}\W+)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d[\d, ]*|\d+年\d+月.*"
)
_MACHINE_MADE = re.compile(r"\S+@\S+|\w+://\S+|[-+() .\d/:*]+|(?=.*\d)[A-Z\d][-_/.A-Z\d]*|[-\da-f]{16,}")


def assign_roles(columns: list[Profile]) -> None:
    """Give a role to each column of one table, before its joins are known."""
    for column in columns:
        column.role = _role(column)
    if any(words(column.name)[-1] in ("lat", "latitude") for column in columns):
        for column in columns:
            if words(column.name)[-1] == "long":
                column.role = "code"
    _demote_other_names([column for column in columns if column.role == "label"])


def _demote_other_names(labels: list[Profile]) -> None:
    """Take the role of label from the columns that name something other than the row."""
    own = [label for label in labels if is_own_name(label)]
    # Beside a row's own name, `owner_name` names something else.
    distinctive = any(label.uniqueness > 0.5 for label in own)
    # A title beside a person's name is a job or an honorific.
    named = any("".join(words(label.name)).endswith("name") for label in own)
    for label in labels:
        foreign = distinctive and label not in own and not label.is_primary_key
        if foreign or (named and words(label.name)[-1] == "title" and label.uniqueness < 1):
            label.role = _plain_text_role(label)


def choose_label(columns: list[Profile]) -> None:
    """Where no column is called a name, take the first whose values tell rows apart and read as names."""
    if any(column.role == "label" for column in columns):
        return
    # In a long table, a name that some rows share is better than none.
    for least, column in product((0.9, 0.7) if columns and columns[0].rows >= 100 else (0.9,), columns[:4]):
        named_otherwise = (_PROSE | _KINDS).intersection(words(column.name)) and column is not columns[0]
        filled = column.nulls <= column.rows / 10
        distinctive = column.uniqueness >= least and filled and not named_otherwise and not _is_time(column)
        if column.role == "text" and distinctive and _reads_as_names(column):
            column.role = "label"
            return


def names_a_quantity(name: str) -> bool:
    return not (_QUANTITIES - {"of"}).isdisjoint(words(name))


def names_a_code(name: str) -> bool:
    """Whether a column of this name holds identifiers, whose digits are no quantity."""
    said = words(name)
    numbering = said[-1] in IDENTIFYING | NUMBERING | {"version"} or said[0] == "id"
    return numbering or (not _CODES.isdisjoint(said) and not names_a_quantity(name))


def _is_time(column: Profile) -> bool:
    return words(column.name)[-1] in ("date", "time") or _share(column, _WRITTEN_DATE) >= 0.8


def is_name_part(column: Profile) -> bool:
    joined = "".join(words(column.name))
    said = words(column.name)
    return joined.endswith("name") and not _NAME_PARTS.isdisjoint([joined[:-4], *said[-2:-1], said[-1][:-4]])


def is_own_name(column: Profile) -> bool:
    """Whether the column says that it names this table's rows, and not some other thing."""
    said = words(column.name)
    if names_entity(said, column.table.name) or is_name_part(column):
        return True
    for naming in _NAMING:
        if said[-1].endswith(naming) or said[0] == naming:
            rest = "".join(said).removesuffix(naming).removeprefix(naming)
            if not rest or rest in _WHOLE_NAMES or names_entity((rest,), column.table.name):
                return True
    return False


def _role(column: Profile) -> Role:
    if column.distinct <= 1:
        return "key" if column.is_primary_key else "constant"
    if column.type == "other":
        return "code"
    if column.type == "boolean":
        return "category"
    if column.type in ("date", "datetime"):
        return "date"
    return _text_role(column) if column.type == "text" else _number_role(column)


def _is_identifier(column: Profile) -> bool:
    said = words(column.name)
    stem = said[-1].removesuffix("id")
    # Run together, as in `userid`; but `paid` and `humid` end the same way.
    joined = stem != said[-1] and (
        names_entity((stem,), column.table.name) or (len(stem) >= 4 and column.type == "integer")
    )
    return said[-1] in IDENTIFYING or said[0] == "id" or joined or is_short_key(column)


def is_short_key(column: Profile) -> bool:
    """Whether it is its table's own id under the table's first letters, as `sid` is in `ship`."""
    said, thing = words(column.name), entity(column.table.name)
    stem = said[-1].removesuffix("id")
    is_short = stem == "".join(word[0] for word in thing) or (len(thing) == 1 and thing[0].startswith(stem))
    if len(said) > 1 or stem in ("", said[-1]) or not is_short or column.uniqueness < 1:
        return False
    # The `paid` of payments would pass for one, but for its values.
    low, high = column.low, column.high
    counts_up = isinstance(low, int) and isinstance(high, int) and high - low < 2 * column.rows
    return counts_up or column.is_primary_key or column.name == next(iter(column.table.columns))


@dataclass(frozen=True)
class _Numbers:
    """What the rules for a column of numbers look at."""

    column: Profile
    said: Words
    low: float
    high: float
    whole: bool

    @classmethod
    def of(cls, column: Profile) -> "_Numbers":
        whole = all(float(value or 0).is_integer() for value in column.counts)
        return cls(column, words(column.name), float(column.low or 0), float(column.high or 0), whole)

    @property
    def is_quantity(self) -> bool:
        return not _QUANTITIES.isdisjoint(self.said)

    @property
    def is_named_year(self) -> bool:
        last, values = self.said[-1], self.column.counts
        dated = not _YEARS.isdisjoint(self.said) or last == "date" or last.endswith("year")
        recent = sum(1000 <= float(value or 0) <= 2200 for value in values) / max(1, len(values))
        ancient = last == "year" and not self.is_quantity and recent >= 0.8 and self.high <= 2200
        return dated and (recent == 1 or ancient) and "per" not in self.said

    @property
    def is_unix_time(self) -> bool:
        in_range = any(1e9 * unit <= self.low <= self.high < 2.2e9 * unit for unit in (1, 1000))
        return self.said[-1] in _MOMENTS and in_range

    @property
    def is_first(self) -> bool:
        return self.column.name == next(iter(self.column.table.columns))

    @property
    def numbers_the_rows(self) -> bool:
        rows = self.column.rows
        running = self.column.uniqueness == 1 and self.low in (0, 1) and self.high - self.low + 1 == rows
        return running and rows >= (3 if self.is_first else 20)


def _number_role(column: Profile) -> Role:
    numbers = _Numbers.of(column)
    if numbers.whole and (role := _key_or_year(numbers)):
        return role
    if _CODES.intersection(numbers.said) and not numbers.is_quantity:
        return "code"
    if set(column.counts) == {0, 1}:
        return "category"
    if numbers.is_unix_time:
        return "code"
    if not numbers.whole or numbers.is_quantity:
        return "measure"
    return _singular_role(numbers) or _whole_number_role(numbers)


def _key_or_year(numbers: _Numbers) -> Role | None:
    if _is_identifier(numbers.column):
        return "key"
    if numbers.is_named_year:
        return "year"
    return "key" if numbers.column.is_primary_key else None


def _singular_role(numbers: _Numbers) -> Role | None:
    """`days` and `customers` count things, but `day` and `customer` say which one."""
    name, last = numbers.column.name.lower(), numbers.said[-1]
    if name.endswith("s") or "per" in numbers.said or numbers.low < 0:
        return None
    if (last.endswith("year") and numbers.high < 100) or (last in ("day", "hour") and numbers.high <= 31):
        return "category"
    return "key" if last in _PARTIES and not name.startswith(("n_", "num")) else None


def _whole_number_role(numbers: _Numbers) -> Role:
    """The role of whole numbers whose name says neither that they are a quantity nor that they are an id."""
    column, said = numbers.column, numbers.said
    if numbers.low >= 1900 and numbers.high <= 2050:
        return "year"
    if said[-1] in _RANKS or said[0] == "unnamed":
        return "category" if _repeats(column) and column.distinct <= 12 else "code"
    if said[-1] in NUMBERING and said != ("num",):
        return "key" if column.uniqueness == 1 and numbers.is_first else "code"
    if numbers.numbers_the_rows:
        return "key"
    if said[-1] in _SHORT_KINDS:
        return "category" if column.distinct <= 31 else "code" if said[-1] == "cd" else "measure"
    return "category" if _is_kind(said[-1]) and column.distinct <= 31 and numbers.high <= 100 else "measure"


def _is_kind(word: str) -> bool:
    return word in _KINDS or word.endswith(("class", "type"))


def _text_role(column: Profile) -> Role:
    said = words(column.name)
    if _is_identifier(column):
        return "key"
    machine_made = _share(column, _MACHINE_MADE) >= 0.8
    coded = said[-1] in NUMBERING or (_CODES.intersection(said) and said[-1] not in _NAMING | _KINDS)
    if column.is_primary_key:
        return "label" if _reads_as_names(column) and not coded else "key"
    if is_own_name(column) and not coded and _length(column) <= 150:
        return "label"
    if said[-1] in _NAMING and column.uniqueness >= 0.9 and _reads_as_names(column):
        return "label"
    if coded or machine_made:
        few = _repeats(column) and column.distinct <= 20 and _CODES.isdisjoint(said)
        return "category" if few else "code"
    return _plain_text_role(column)


def _plain_text_role(column: Profile) -> Role:
    said = words(column.name)
    if _length(column) > 60 or said[-1] in ("address", "street"):
        return "text"
    kind = _is_kind(said[-1]) and said[-1] != entity(column.table.name)[-1] and column.distinct <= 300
    return "category" if _repeats(column) or (kind and column.uniqueness < 1) else "text"


def _repeats(column: Profile) -> bool:
    few = column.distinct <= 30 and column.uniqueness <= 0.8
    return few or (column.distinct <= 300 and column.uniqueness <= 0.5)


def _reads_as_names(column: Profile) -> bool:
    spelt = sum(bool(_SPELT.search(str(value))) for value in column.counts) >= 0.8 * len(column.counts)
    abbreviations = all(len(str(value)) <= 4 and str(value).isupper() for value in column.counts)
    return spelt and not abbreviations and _length(column) <= 60 and _share(column, _MACHINE_MADE) < 0.5


def _length(column: Profile) -> float:
    return sum(len(str(value)) for value in column.counts) / max(1, len(column.counts))


def _share(column: Profile, pattern: re.Pattern[str]) -> float:
    return sum(bool(pattern.fullmatch(str(value))) for value in column.counts) / max(1, len(column.counts))
