"""Rewrites a regular expression as GBNF, the only form in which llama.cpp's server takes a pattern.

Its JSON-schema route would put the reply in quotes, and usual builds lack its llguidance route.
The two notations have the same operators, so only characters are spelt anew.
"""

import re

_PIECE = re.compile(
    r"(?P<operator>\(\?:|[(|)]|(?:[*+?]|\{\d+(?:,\d*)?\})\??)"
    r"|\[(?P<negated>\^?)(?P<members>\]?(?:\\.|[^\]\\])*)\]"
    r"|(?P<character>\\.|.)",
    re.DOTALL,
)
_MEMBER = re.compile(r"(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_CLASSES = {r"\d": "0-9", r"\w": "0-9A-Za-z_", r"\s": r" \t\n\r"}
_CONTROLS = {r"\n": "\n", r"\r": "\r", r"\t": "\t"}


def gbnf(pattern: str) -> str:
    """Raises `ValueError` for what no grammar can say, such as an anchor or a look-ahead."""
    pieces = " ".join(map(_rewritten, _PIECE.finditer(pattern)))
    if "( ?" in pieces:
        raise ValueError("A grammar has no flags, named groups or look-arounds.")
    # Neighbouring characters become one literal, unless an operator repeats the last.
    return "root ::= " + (re.sub(r'" "(?![^"]*" [*+?{])', "", pieces) or '""')


def _rewritten(piece: re.Match[str]) -> str:
    if operator := piece["operator"]:
        # A lazy repeat matches the same whole texts as a greedy one.
        return "(" if operator == "(?:" else operator.removesuffix("?") or "?"
    if (character := piece["character"]) is None:
        members = (
            _CLASSES.get(first) or _spelt(first) + (last and f"-{_spelt(last)}")
            for first, last in _MEMBER.findall(piece["members"])
        )
        return f"[{piece['negated']}{''.join(members)}]"
    if character in ("^", "$"):
        raise ValueError("A grammar has no anchors.")
    if character in _CLASSES:
        return f"[{_CLASSES[character]}]"
    return r"[^\n]" if character == "." else f'"{_spelt(character)}"'


def _spelt(written: str) -> str:
    """One character, by its code unless it is a letter or a digit."""
    if written not in _CONTROLS and re.fullmatch(r"\\[0-9A-Za-z]", written):
        raise ValueError(f"A grammar has no {written}.")
    character = _CONTROLS.get(written, written[-1])
    if character.isalnum():
        return character
    return rf"\x{ord(character):02X}" if character.isascii() else rf"\U{ord(character):08X}"
