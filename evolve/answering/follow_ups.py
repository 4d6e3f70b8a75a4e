"""Makes a whole question of a follow-up, such as "And for 2024?"."""

import re
from collections.abc import Sequence

from evolve.linking.linker import Linker
from evolve.linking.values import Mention, longest
from evolve.models.tasks import Call, PromptRefusedError, Task, complete
from evolve.prompts import Prompts

REMEMBERED = 6
"""How many of the earlier questions count."""
_ROOM_FOR_A_QUESTION = 80


def leans(question: str, say: Prompts) -> bool:
    """Whether its words show that it goes on from an earlier question."""
    return bool(re.search(say["answering.follow_up.leaning"], question.casefold()))


def with_values_swapped(linker: Linker, history: Sequence[str], question: str, say: Prompts) -> str:
    """The whole question, where the follow-up only names other values or periods. Otherwise nothing."""
    earlier = ""
    for each in history:
        earlier = _swapped(linker, earlier, each, say) or each
    return _swapped(linker, earlier, question, say)


def rewritten(history: Sequence[str], question: str, say: Prompts) -> Task[str]:
    """The whole question, as a model writes it. If it writes none, the question stays as it is."""
    messages = say.messages("answering.follow_up.rewrite", history=history, question=question)
    try:
        reply = yield from complete(Call("summarise", messages, stop=("\n",), room=_ROOM_FOR_A_QUESTION))
    except PromptRefusedError:
        return question
    return (reply.finish == "stop" and " ".join(reply.text.split())) or question


def _swapped(linker: Linker, earlier: str, question: str, say: Prompts) -> str:
    opening = re.match(say["answering.follow_up.opening"], question, re.IGNORECASE)
    start = opening.end() if opening else 0
    new = [each for each in longest(linker.link(question).mentions) if each.start >= start]
    terms = [term for term in linker.terms(linker.link(question)) if term.start >= start]
    # "And in the region North?" may name the value's column, too.
    labels = linker.names.stems_of(name for each in new for name in each.columns)
    labels |= linker.names.stems_of(say["answering.follow_up.idle"].split())
    if not (earlier and new) or any(not term.is_in(new) and term.key not in labels for term in terms):
        return ""
    old, swaps, added = longest(linker.link(earlier).mentions), dict[int, str](), []
    for mention in new:
        alike = [at for at, each in enumerate(old) if _kinds(each) & _kinds(mention)]
        said = question[mention.start : mention.end]
        if len(alike) > 1 or not swaps.keys().isdisjoint(alike):
            return ""
        if alike:
            swaps[alike[0]] = said
        else:
            added.append(
                say.text("answering.follow_up.added", value=said, is_period="period" in mention.values)
            )
    if added and any(_kinds(each) == {"number"} for each in new):
        return ""  # Nothing says what the number is to be compared with.
    whole = earlier
    for at in sorted(swaps, reverse=True):
        whole = whole[: old[at].start] + swaps[at] + whole[old[at].end :]
    body = whole.rstrip("?？.。 ")
    return say.text("answering.follow_up.joined", body=body, added=added) + whole[len(body) :].strip()


def _kinds(mention: Mention) -> set[str]:
    """One period may take another's place, whether it is a year or "last month"."""
    return {"period"} if "period" in mention.values else set(mention.values)
