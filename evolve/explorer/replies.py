"""Reads a capable model's reply as it explores: its looks, notes, plan and probes."""

import re
import textwrap
from dataclasses import dataclass, field

from evolve.prompts import Prompts
from evolve.prompts.code_blocks import query_tool

_BLOCK = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)


@dataclass
class Probe:
    """A question as the model wrote it, with the code that answers it or the words of a document that do."""

    question: str
    number: int | None = None
    """The number that the model gave it, which in evolution is its parent's."""
    subject: str = ""
    paraphrases: list[str] = field(default_factory=list)
    code: str = ""
    span: str = ""
    is_one_off: bool = False


@dataclass
class Written:
    """All that one reply holds."""

    looks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)


def read_reply(prompts: Prompts, text: str) -> Written:
    """A block that follows no question only looks. What was cut off at the end is left out."""
    leads = {word.casefold(): kind for kind, word in prompts["explorer.agent.leads"].items()}
    line = re.compile(rf"(?im)^[^\w\n]*(?:\d+[.)] *)?\**({'|'.join(leads)}) *(\d{{0,4}})\**[:：]\**(.*)")
    written, probe = Written(), None
    for place, part in enumerate(_BLOCK.split(text)):
        if place % 2 and probe:
            probe.code, probe = _as_tool(part), None
        elif place % 2:
            written.looks.append(_as_tool(part))
        for lead, number, rest in [] if place % 2 else line.findall(part):
            kind, said = leads[lead.casefold()], rest.strip().strip("*").strip()
            if not said:
                continue
            if kind in ("question", "one_off"):
                probe = Probe(said, int(number) if number else None, "".join(written.subjects[-1:]))
                probe.is_one_off = kind == "one_off"
                written.probes.append(probe)
            elif kind == "paraphrase" and written.probes:
                written.probes[-1].paraphrases.append(said)
            elif kind == "span" and probe:
                probe.span = said
            elif kind == "note":
                written.notes.append(said)
            elif kind == "subject":
                written.subjects.append(said)
    written.probes = [each for each in written.probes if each.code or each.span]
    return written


def _as_tool(block: str) -> str:
    """A block may hold a bare query."""
    code = textwrap.dedent(block).strip()
    is_query = re.match(r"(?is)(--[^\n]*\n\s*)*(SELECT|WITH)\b", code)
    return query_tool(code) if is_query else code
