"""A prompt for calling stored tools, put together from six parts (Pan et al., KwaiAgents)."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from evolve.models.protocol import Message
from evolve.prompts import Language, Prompts
from evolve.prompts.steps import FormatName

SOLVER = "solver"
"""In the place of a template's name: the solver's own prompt, which shows the source and allows new code."""
STUDENT = "student"
"""Likewise: the short prompt of a model that is trained on one source, and both calls and writes tools."""
PARTS = ("profile", "instruction", "format", "tools", "memory", "goal")


class Template(BaseModel):
    """Each part is plain text, and the last four lead in to what they name."""

    name: str
    language: Language = "en"
    profile: str = ""
    instruction: str
    format: str = ""
    tools: str
    memory: str
    goal: str
    tools_in: Literal["system", "user"] = "user"

    def messages(
        self, question: str, tools: Sequence[str], memory: Sequence[str], form: FormatName
    ) -> tuple[Message, ...]:
        how = Prompts(self.language)[f"formats.{'calls' if form == 'code' else form}"]
        listing = "\n".join([self.tools, *tools]) if tools else ""
        system = [self.profile, self.instruction, self.format, how, listing * (self.tools_in == "system")]
        user = [
            listing * (self.tools_in == "user"),
            f"{self.memory} {'; '.join(memory)}" if memory else "",
            f"{self.goal} {question}",
        ]
        return Message("system", _lines(system)), Message("user", _lines(user))


def built_in(language: Language) -> dict[str, Template]:
    written = Prompts(language)["training.templates"]
    return {name: Template(name=name, language=language, **parts) for name, parts in written.items()}


def format_instructions(prompts: Prompts, form: FormatName) -> str:
    """For the solver's own prompt."""
    names = [form] if form == "code" else ["actions", form]
    return "\n".join(prompts[f"formats.{name}"] for name in names)


def _lines(parts: list[str]) -> str:
    return "\n".join(filter(None, parts))
