"""Recognises credentials and personal numbers by their shape, wherever they stand in a text."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stdnum import iban, luhn
from stdnum.cn import ric
from stdnum.us import itin, ssn

SHORTEST = 11
HINT = (
    "[A-Za-z0-9_+/-]{20}|[0-9](?:[0-9]{13}|[0-9]{2}-[0-9]{2}-[0-9]{4}|[0-9]{3}[ -][0-9]{4,6}[ -][0-9]{4})"
    "|[A-Z][0-9]{2} [A-Z0-9]{4} |[$][^ ]{20}|://[^ /]*@|(?:ass[wp]|ASS[WP]|ecret|ECRET|_live_|_test_)"
    "|Bearer|eyJ|PRIVATE KEY|(?:ey|EY|oken|OKEN|wd|WD)[\"']? ?[=:]"
)
"""A loose test in every engine's syntax, which a text that holds one of these shapes passes."""

_PASSWORD_HASH = r"""
    \$(?:2[abxy]?\$\d\d|argon2(?:id|i|d)|scrypt|pbkdf2[-\w]*|bcrypt-sha256|apr1|sha1|g?y|[1567])
        \$[\w./+=,$-]{20,}
    | \$[PHS]\$[\w./]{31,}
    | \b(?:pbkdf2|scrypt|bcrypt|argon2|sha1|sha256|md5|SCRAM-SHA-256)[\w:]{0,30}\$[\w./+=,:-]*
        \$[\w./+=,:$-]{20,}
    | \{(?:S?SHA\d*|S?MD5|CRYPT|PBKDF2\w*)\}[\w./+=$]{13,}
    | \bAQAAAA[EI]AA[\w+/]{60,}=*
    | (?m:^(?:md5[0-9a-f]{32}|\*[0-9A-F]{40})$)
"""
_API_KEY = r"""
    (?<![\w-])(?:
        sk-(?:(?:proj|ant|svcacct|admin|or|live|test)-[\w-]{16,}|(?=[A-Za-z]*\d)[A-Za-z0-9]{20,})
        | [sr]k_(?:live|test)_\w{10,} | whsec_[\w+/]{24,}
        | A[KS]IA[A-Z0-9]{16}\b | AIza[\w-]{35} | ya29\.[\w-]{30,} | GOCSPX-[\w-]{28}
        | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{50,} | glpat-[\w-]{20,}
        | xox[abeprs]-\d[\w-]{10,} | hooks\.slack\.com/services/T[\w/]{30,}
        | SG\.[\w-]{20,}\.[\w-]{40,} | (?:hf|npm|gsk|shpat|shpss|dop_v1)_[A-Za-z0-9]{32,}
        | pypi-AgE[\w-]{50,} | dapi[0-9a-f]{32} | hvs\.[\w-]{24,} | AGE-SECRET-KEY-1[A-Z0-9]{58}
    )
"""
_AUTHORIZATION = r"""
    (?:\bBearer\ (?=[\w.~+/-]{0,40}\d)|Authorization["']?:\ ?["']?(?:Basic|Token)\ )
    (?P<secret>[\w.~+/-]{16,}=*)
"""
_JWT = r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{3,}\.[\w.-]*"
_PRIVATE_KEY = r"""
    -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY(?:\ BLOCK)?-----
    (?:(?:[^-\0]|-(?!----)){0,12000}+-----END\ [A-Z ]{0,40}-----|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,})*)
"""
_URL_PASSWORD = r"""://[^\s/:@"'<>]{0,100}:(?P<secret>[^\s/@"<>]{1,200})@(?=[\w\[])"""
_CREDENTIAL = r"""
    (?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private|account)[-_]?key
    |(?:api|access|refresh|auth|session|reset)[-_]?token)(?:[-_]?hash)?
"""
_ASSIGNED = rf"""(?:
    (?:{_CREDENTIAL}(?:["']\ ?:\ ?["']|\ ?=\ ?["']|:\ ?["']|=|:\ ?(?=\S{{0,40}}\d)(?=\S{{6}}))
    | (?:token|pwd)["']?(?:=|:\ ?)["']?(?=[\w.-]{{8}})(?=[\w.-]{{0,40}}\d)(?=[\w.-]{{0,40}}[a-z])
    | (?:ssn(?<!issn)|(?:card|cc)[-_]?(?:number|num|no))["']?(?:=|:\ ?)["']?(?=\d{{9}}))
    (?P<secret>(?<=")[^"\n]{{4,200}}(?=")|(?<=')[^'\n]{{4,200}}(?=')|[^\s"'&;,<>()]{{4,2000}}+(?!\())
)"""
_ASSIGNED_CUES = ("pass", "secret", "key", "token", "pwd", "ssn", "card", "cc")
_PLACEHOLDER = re.compile(
    r"(?i)[$%{<\[].*|[*x.•#?]+|(?:your|my)[-_ ]?(?:pass|api|secret|token|key)\D*"
    r"|pass|password|passwd|pwd|secret|token|none|null|true|false|redacted|hidden|required"
)
# A number counts only where it stands alone, and not inside a longer code or after a decimal point.
_ALONE = r"(?a)(?<![\w+])(?<![\w][-./])(?:{})(?![\w]|[-./]\w)"
# Unix times start with 1, and would outnumber the cards in a log.
_CARD = r"[2-9]\d{13,18}|(?<!\d{4} )\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5})"
_CARD_ISSUERS = re.compile(
    r"4\d{15}(?:\d{3})?|(?:5[0-8]|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12}|6\d{15}|62\d{15,17}"
)
_IBAN = r"[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3})?)"


@dataclass(frozen=True)
class Shape:
    """One kind of secret. Where the pattern has a group `secret`, the rest of a match is only its context."""

    kind: str
    pattern: re.Pattern[str]
    is_real: Callable[[str], bool] = lambda text: not _PLACEHOLDER.fullmatch(text)
    by_chance: bool = False
    """Some ordinary numbers pass the check too, so most of those that are written alike must pass it."""
    cues: tuple[str, ...] = ("",)
    """A match has one of these in it. Looking for them first is much quicker than the pattern."""
    any_case: bool = False
    """The pattern is in lower case, and so is the text that it searches."""

    def spans(self, text: str) -> list[tuple[int, int]]:
        if self.any_case:  # This keeps each character in its place, and is quicker than re.IGNORECASE.
            text = text.encode("ascii", "replace").lower().decode()
        if not any(cue in text for cue in self.cues):
            return []
        group = self.pattern.groupindex.get("secret", 0)
        alike: dict[str, dict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
        for match in self.pattern.finditer(text):
            layout = re.sub(r"\w", "0", match[group]) if self.by_chance else ""
            alike[layout][match[group]].append(match.span(group))
        spans = []
        for found in alike.values():
            if not self.by_chance or _mostly(self.is_real, list(found)[:200]):
                spans += [span for value, places in found.items() if self.is_real(value) for span in places]
        return spans


def _mostly(test: Callable[[str], bool], values: list[str]) -> bool:
    return sum(map(test, values)) > 0.6 * len(values)


def _is_card(text: str) -> bool:
    digits = re.sub(r"\D", "", text)
    return bool(_CARD_ISSUERS.fullmatch(digits)) and luhn.is_valid(digits)


def _is_iban(text: str) -> bool:
    # A short word in capitals may follow the last group.
    return any(iban.is_valid(each, check_country=False) for each in (text, text.rpartition(" ")[0]))


def _is_resident_number(text: str) -> bool:
    return ric.calc_check_digit(text) == text[-1].upper()


def _number(kind: str, pattern: str, is_real: Callable[[str], bool], by_chance: bool = True) -> Shape:
    return Shape(kind, re.compile(_ALONE.format(pattern)), is_real, by_chance)


def _credential(kind: str, pattern: str, *cues: str) -> Shape:
    return Shape(kind, re.compile(pattern, re.VERBOSE | re.ASCII), lambda text: True, cues=cues or ("",))


_SHAPES = (
    _credential("private keys", _PRIVATE_KEY),
    _credential("password hashes", _PASSWORD_HASH, "$", "{", "AQAAAA", "md5", "*"),
    _credential("API keys", _API_KEY),
    _credential("access tokens", _JWT, "eyJ"),
    _credential("access tokens", _AUTHORIZATION, "Bearer", "Authorization"),
    Shape("URLs with passwords", re.compile(_URL_PASSWORD, re.ASCII)),
    Shape("passwords or keys", re.compile(_ASSIGNED, re.VERBOSE), cues=_ASSIGNED_CUES, any_case=True),
    _number("social security numbers", r"\d{3}-\d\d-\d{4}", lambda t: ssn.is_valid(t) or itin.is_valid(t)),
    _number("identity numbers", r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]", _is_resident_number),
    _number("card numbers", _CARD, _is_card),
    _number("bank account numbers", _IBAN, _is_iban),
)


def find_secrets(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each secret starts and ends, and its kind in the plural, such as "card numbers". Some overlap."""
    return ((start, end, shape.kind) for shape in _SHAPES for start, end in shape.spans(text))
