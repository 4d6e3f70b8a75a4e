"""What a workbook shows beside its values: the units in its cell formats, and what it hides."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from evolve.sources.sheets.numbers import CURRENCY

_TAGGED = re.compile(r"\[\$([^\]-]+)(?:-([0-9A-Fa-f]+))?[^\]]*\]")
_TOKEN = re.compile(r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|[_*].|\[[^\]]*\]|(?P<bare>.)')
# Many currencies share a sign, and only the format's Windows locale tells them apart.
_BY_LOCALE = {
    ("$", 0xC09): "AUD", ("$", 0x1009): "CAD", ("$", 0xC0C): "CAD", ("$", 0x1409): "NZD",
    ("$", 0x1004): "SGD", ("$", 0x4809): "SGD", ("$", 0x80A): "MXN", ("$", 0x2C0A): "ARS",
    ("$", 0x340A): "CLP", ("$", 0x240A): "COP", ("¥", 0x411): "JPY", ("¥", 0x804): "CNY",
    ("kr", 0x406): "DKK", ("kr", 0x414): "NOK", ("kr", 0x41D): "SEK", ("kr", 0x40F): "ISK",
}  # fmt: skip


class Format(NamedTuple):
    """What a number format adds to a value."""

    unit: str = ""
    scale: int = 1
    digits: int = 0
    """The width that zeros pad it to, as in 00000."""


PLAIN, PERCENT = Format(), Format("%", 100)
BUILT_IN = {9: PERCENT, 10: PERCENT} | dict.fromkeys((5, 6, 7, 8, 42, 44), Format("$"))


@dataclass
class Markup:
    """What one sheet's file adds to the values that the cell reader gives. It counts from 0."""

    warnings: list[str] = field(default_factory=list)
    placeholders: dict[int, list[int]] = field(default_factory=dict)
    """The columns of each row whose 0 stands for a result that was never calculated."""
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    formats: dict[int, list[Format]] = field(default_factory=dict)
    """By column and then by row, down to the last cell that has a format."""

    def set_format(self, row: int, column: int, form: Format) -> None:
        formats = self.formats.setdefault(column, [])
        formats += [PLAIN] * (row + 1 - len(formats))
        formats[row] = form


def parse_format(code: str) -> Format:
    """Read a spreadsheet's number format, such as `0.0%` or `#,##0 [$€-40C]`."""
    if re.fullmatch("00+", code):
        return Format(digits=len(code))
    if (tagged := _TAGGED.search(code)) and (sign := tagged[1].strip().replace("￥", "¥")):
        return Format(_BY_LOCALE.get((sign.rstrip("."), int(tagged[2] or "0", 16) & 0xFFFF), sign))
    shown = ""
    for token in _TOKEN.finditer(code):
        if token["bare"] == ";":
            break
        if token["bare"] == "%":
            return PERCENT
        shown += token["quoted"] or token["escaped"] or (token["bare"] or "").strip("0#?,.")
    shown = shown.strip(" ()+-.").replace("￥", "¥")
    return Format(shown) if shown == "%" or CURRENCY.fullmatch(shown) else PLAIN
