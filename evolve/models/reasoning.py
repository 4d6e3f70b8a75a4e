"""Takes a model's reasoning out of its reply, so that nothing parses, stores or exports it."""

import re
from dataclasses import replace

from evolve.models.protocol import Reply, Request

_OPENING = re.compile(r"\s*(?:<(?:seed:)?think>|\[THINK\])")
_CLOSING = re.compile(r"</(?:seed:)?think>|\[/THINK\]")
_CLOSING_A_LINE = re.compile(rf"(?m)^(?:{_CLOSING.pattern})|(?:{_CLOSING.pattern})$")


def without_reasoning(reply: Reply, request: Request, may_think: bool) -> Reply:
    """Keep what follows the reasoning. Reasoning that never ends leaves an empty reply that is cut.

    Some chat templates open the reasoning in the prompt, so that only its end is marked. If the model
    `may_think`, a reply that is cut before any mark may therefore be all reasoning.
    """
    if request.pattern:
        return reply
    # The source's own text may hold the mark, and a query may then quote it.
    quoted = any(_CLOSING.search(turn.content) for turn in request.messages)
    closing = _CLOSING_A_LINE if quoted and not _OPENING.match(reply.text) else _CLOSING
    *reasoning, answer = closing.split(reply.text)
    unmarked = may_think and reply.finish == "length" and not (reasoning or request.prefill)
    if unmarked or _OPENING.match(answer):
        return replace(reply, text="", finish="length")
    return replace(reply, text=answer.lstrip()) if reasoning else reply
