"""A model drafts a prompt template from its six parts, and rates it."""

import re

from evolve.models.tasks import Call, Task, complete
from evolve.prompts import Language, Prompts
from evolve.prompts.templates import PARTS, Template
from evolve.store.records import key_of

_LONGEST_PART = 300
_PATTERN = r"\n".join(rf"{part}: [^\n]{{3,120}}" for part in PARTS)


def draft(language: Language, sample: int) -> Task[tuple[Template, int] | None]:
    """The template and its rating from 1 to 10, or 0 where none was given."""
    prompts = Prompts(language)
    styles = prompts["training.draft.styles"]
    messages = prompts.messages("training.draft", style=styles[sample % len(styles)])
    reply = yield from complete(Call("evolve", messages, pattern=_PATTERN, sample=sample))
    lines = re.findall(r"(?m)^\W*(\w+)\**\s*[:：]\**[ \t]*(\S.*)", reply.text)
    written = {name.lower(): text.strip() for name, text in lines}
    parts = {part: written.get(part, "") for part in PARTS}
    if reply.finish != "stop" or not all(0 < len(text) <= _LONGEST_PART for text in parts.values()):
        return None
    name, place = f"{language}-{key_of(parts)[:6]}", "system" if sample % 2 else "user"
    template = Template.model_validate({"name": name, "language": language, "tools_in": place, **parts})
    shown = "\n".join(turn.content for turn in template.messages("...", ["- ..."], ["..."], "code"))
    reply = yield from complete(
        Call("judge", prompts.messages("training.rate", prompt=shown), pattern="10|[1-9]")
    )
    rating = re.search(r"\b(10|[1-9])\b", reply.text)
    return template, int(rating[0]) if rating else 0
