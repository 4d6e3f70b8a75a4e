"""Recognises credentials and personal numbers by the name of the column or field that holds them."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from evolve.sources.survey.column_types import is_missing
from evolve.sources.survey.names import words

_FLAG_OR_DATE = re.compile(r"(?i)-?[0-9]|true|false|yes|no|[tfyn是否]|\d{4}-\d\d-\d\d(?:[ T].*)?")
_ABOUT = re.compile(r"(?:is|has|have|had|needs?|requires?|uses?|num|n|count|total|max|min|avg) ")
_FORM = r"(?: ?(?:hash|hashed|digest|salt|encrypted|enc|plain|plaintext|clear|raw|text|value|md|sha|\d+))*"
_NUMBER = r" ?(?:number|num|nbr|no|nr|#)"
_PLACES = {"lat", "latitude", "lon", "lng", "longitude", "city", "district", "state", "address", "map"}
_BANKING = {"bank", "routing", "iban", "swift", "bic", "sort", "bsb", "ifsc", "payee", "beneficiary"}


@dataclass(frozen=True)
class _Name:
    """A way to end a column's name. Many have an everyday meaning too, so the values must fit as well."""

    kind: str
    ending: str
    fits: Callable[[str], object] = bool
    """Whether a value could be one of these."""
    certain: bool = True
    """Whether the name is enough while the column is empty."""
    beside: frozenset[str] = frozenset()
    """If given, the table's other names must have one of these words."""
    not_beside: frozenset[str] = frozenset()

    def describes(self, name: str, values: list[str], context: set[str]) -> bool:
        if not re.search(rf"(?:^| |(?=[^ -~]))(?:{self.ending}){_FORM}$", name):
            return False
        if context & self.not_beside or (self.beside and not context & self.beside):
            return False
        return 2 * sum(bool(self.fits(value)) for value in values) >= len(values) if values else self.certain


def _matching(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.DOTALL).fullmatch


_not_a_quantity = _matching(r"(?!-?\d{1,5}$|-?\d*\.\d+$).*")
# Not a word, a small number, a path or a blockchain's public address.
_random = _matching(r"(?!0x[0-9a-fA-F]{40}$|[/~]|-?\d{1,11}$|-?\d*\.\d+$)(?:(?=.*\d)[!-~]{6,}|[!-~]{16,})")
_long_number = _matching(r"(?:\D*\d){6}.*")

_NAMES = (
    _Name("passwords", r"\w*(?:pass ?(?:word|wd|phrase|code)|passwort|kennwort|wachtwoord)|密码|口令"),
    _Name(
        "passwords", r"contrasena|senha|mot de passe|(?:pwd?|pass) ?hash|(?:hashed|encrypted) (?:pwd?|pass)"
    ),
    _Name("passwords", r"(?:user|login|admin|db|smtp) ?(?:pwd?|pass)", _not_a_quantity),
    _Name("passwords", r"pwd|pswd|psw", _matching(r"[^/~]\S{3,}"), certain=False),
    _Name("passwords", r"pw|pass|salt|credential", _random, certain=False),
    _Name("security answers", r"(?:security|secret) ?answer"),
    _Name("secrets", r"(?:client|api|app|jwt|t?otp|webhook)?secret|密钥|秘钥|私钥", _not_a_quantity),
    _Name(
        "keys",
        r"(?:api|access|secret|private|priv|signing|encryption|auth|ssh|hmac) ?key|seed phrase",
        _not_a_quantity,
    ),
    _Name("keys", r"(?:session|licen[cs]e|master|app|activation) ?key", _random, certain=False),
    _Name(
        "access tokens",
        r"(?:access|refresh|o?auth|api|bearer|session|reset|csrf|remember|id) ?token|令牌",
        _matching(r"(?!\d{1,11}$).*"),
    ),
    _Name("access tokens", r"token|jwt|cookie", _random, certain=False),
    _Name(
        "one-time codes", r"otp(?: ?code)?|(?:recovery|backup) ?code", _matching(r"(?=.*\d)[^.]{6,}"), False
    ),
    _Name("PINs", rf"(?:card|atm|security|login|user|access) ?pin(?: ?code|{_NUMBER})?|pin ?hash"),
    _Name("PINs", r"pin", _matching(r"\d{4}"), False, not_beside=frozenset(_PLACES - {"city", "address"})),
    _Name("PINs", rf"pin(?: ?code|{_NUMBER})?", _matching(r"\d{4,6}"), False, not_beside=frozenset(_PLACES)),
    _Name(
        "card security codes", r"cvv|cvc|card (?:security|verification) (?:code|value)", _matching(r"\S{3,}")
    ),
    _Name(
        "social security numbers",
        rf"(?:e|emp|user)?ssn(?:{_NUMBER})?|social ?(?:security|insurance){_NUMBER}",
    ),
    _Name(
        "social security numbers", r"social ?security|sin|社保号码?", _matching(r"\d{3}([- ]?\d){6}"), False
    ),
    _Name(
        "identity numbers",
        rf"(?:passport|national ?(?:id|identity|insurance)|driver(?: s)? ?licen[cs]e|taxpayer){_NUMBER}|"
        r"身份证(?:号码?)?|护照号码?",
        _not_a_quantity,
    ),
    _Name(
        "identity numbers",
        rf"passport|national ?id|driver(?: s)? ?licen[cs]e|nino|itin|cpf|aadhaa?r(?:{_NUMBER})?",
        _long_number,
        certain=False,
    ),
    _Name("card numbers", rf"(?:credit|debit)? ?(?:card|cc){_NUMBER}|卡号", _matching(r".{12,}")),
    _Name("card numbers", r"(?:credit|debit|payment) ?card|pan|ccn", _matching(r"(?:\d[ -]?){13,19}"), False),
    _Name("bank account numbers", rf"iban(?:{_NUMBER})?|bank ?(?:account|acct){_NUMBER}|银行[账帐][号户]"),
    _Name("bank account numbers", rf"bank ?(?:account|acct)|routing{_NUMBER}", _long_number, certain=False),
    _Name("bank account numbers", rf"(?:account|acct?){_NUMBER}", _matching(r"(?:\d[ -]?){8,}"), False),
    _Name("bank account numbers", rf"(?:account|acct?){_NUMBER}", _long_number, beside=frozenset(_BANKING)),
)
_ANY_ENDING = re.compile(f"(?:{'|'.join(name.ending for name in _NAMES)}){_FORM}$")


def kind_by_name(column: str, values: list[str], context: set[str]) -> str:
    """The kind of secret that a column of these distinct values holds, if its name says that it holds one.

    `context` has the words of the names of its table and of the other columns.
    """
    name = _spaced(column)
    if not _ANY_ENDING.search(name) or _ABOUT.match(name):
        return ""
    values = [value.strip() for value in values[:500] if not is_missing(value)]
    if values and all(map(_FLAG_OR_DATE.fullmatch, values)):
        return ""
    return next((each.kind for each in _NAMES if each.describes(name, values, context)), "")


@lru_cache(maxsize=4096)
def _spaced(name: str) -> str:
    """`userAPIKey (old)` as "user api key". Accents are dropped."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    # `words` would put English for a Chinese ending.
    return " ".join(words(plain)) if plain.isascii() else re.sub(r"[\W_]+", " ", plain).strip().lower()
