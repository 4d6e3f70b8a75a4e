"""Numbers as people type them."""

import re
import unicodedata
from typing import NamedTuple

from evolve.sources.sheets.grid import EXACT

CURRENCY = re.compile(
    r"(?:US|HK|NT|NZ|MX|AU|CA|[ACRS])?\$|[€£¥₹₩₽₺₪₫฿₱₦₴元円]|kr|zł|Kč"
    r"|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|INR|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|MXN|BRL|ZAR|KRW|AED"
)
_DRESSED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{CURRENCY.pattern})? ?(?P<inner>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<power>[eE][-+]?[0-9]{1,3})?(?P<trailing>-?)"
    rf" ?(?P<after>{CURRENCY.pattern}|%|°?[^\W\d_]{{1,5}})?"
)
# Groups of three, or the Indian groups of two before the last three.
_DIGITS = {
    point: re.compile(
        rf"(?P<whole>0|[1-9]\d*|[1-9]\d{{0,2}}(?P<group>[{group}' ])\d{{3}}(?:(?P=group)\d{{3}})*"
        rf"|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,)(?<={re.escape(group)}...))?(?:[{point}](?P<fraction>\d*))?"
    )
    for point, group in (".,", ",.")
}
_MARKS = str.maketrans("−–’", "--'")
_UNGROUP = str.maketrans("", "", ".,' ")


class Number(NamedTuple):
    text: str
    """The number as Python and SQL spell it. That of `25%` is 25."""
    unit: str = ""


def parse_number(text: str, decimal: str = ".") -> Number | None:
    """None for anything else, and for codes: digits with a leading zero, or more than a float holds."""
    if text.startswith(EXACT):
        return Number(*text[1:].split(" ", 1))
    if not text.isascii():
        # Only wide forms and spaces: a raised footnote mark must not become a digit.
        text = re.sub(
            "[\uff01-\uffe6\u202f\u2009]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text
        )
        text = text.translate(_MARKS)
    bracketed = text.startswith("(") and text.endswith(")")
    dressed = _DRESSED.fullmatch(text[1:-1] if bracketed else text)
    if not dressed or not (digits := _DIGITS[decimal].fullmatch(dressed["digits"])):
        return None
    signs = dressed["sign"] + dressed["inner"] + dressed["trailing"] + "-" * bracketed
    whole, fraction = (digits["whole"] or "0").translate(_UNGROUP), digits["fraction"]
    is_code = not fraction and not digits["group"] and len(whole) > (9 if signs == "+" else 15)
    if is_code or len(signs) > 1 or (dressed["before"] and dressed["after"]):
        return None
    plain = signs.strip("+") + whole + (f".{fraction}" if fraction else "") + (dressed["power"] or "")
    if dressed["power"] and abs(float(plain)) == float("inf"):
        return None
    return Number(plain, dressed["before"] or dressed["after"] or "")
