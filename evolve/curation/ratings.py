"""Brings questions and tools in line with people's ratings. Doing it twice changes nothing."""

from collections import Counter
from collections.abc import Sequence

from evolve.store.ratings import Call, Rating
from evolve.store.records import Question
from evolve.store.store import Store
from toolstore import Tool, ToolStore
from toolstore.records import Arguments, filled


def apply_ratings(store: Store, tools: ToolStore, source: str, changed: Sequence[Rating] = ()) -> None:
    """`changed` narrows the work to what those ratings touch. Counts are always made anew, never added to."""
    with store.transaction():
        ratings = sorted(store.each(Rating, source), key=lambda rating: rating.at)
        texts = {rating.question.casefold() for rating in changed}
        due = [rating for rating in ratings if not changed or rating.question.casefold() in texts]
        for key, objection in _objections(due).items():
            if question := store.get(Question, key):
                _settle(store, tools, question, objection)
        for rating in due:
            for call in rating.calls:
                _settle_phrasing(tools, call, rating.question, rating.usable)
        touched = {call.tool for rating in (*due, *changed) for call in rating.calls}
        if ratings and not changed:
            # One that was merged into another and then restored has left its counts there.
            touched |= {t.name for t in tools.all(source) if t.evidence.usable or t.evidence.unusable}
        _count(tools, ratings, touched)


def apart_from_ratings(tool: Tool) -> object:
    """All of a record that `apply_ratings` leaves alone."""
    rest = tool.model_dump(exclude={"phrasings": True, "disputed": True, "evidence": {"usable", "unusable"}})
    return rest, {*tool.phrasings, *tool.disputed}


def _objections(ratings: Sequence[Rating]) -> dict[str, str]:
    """Why each question no longer stands, or nothing if it does. The latest word holds."""
    objections = {key: "its correction was withdrawn" for rating in ratings for key in rating.withdrawn}
    corrections: dict[str, str] = {}
    for rating in ratings:
        verb = "corrected its answer" if rating.correction else f"rated its answer {rating.score}"
        objections[rating.id] = "" if rating.usable else f"a person {verb}"
        if rating.correction:
            if earlier := corrections.get(rating.question.casefold()):
                objections[earlier] = "a later correction replaced it"
            corrections[rating.question.casefold()] = rating.corrected_id
            objections[rating.corrected_id] = ""
    return objections


def _settle(store: Store, tools: ToolStore, question: Question, objection: str) -> None:
    if objection and question.status == "open":
        store.save(question.reject("review", objection))
    elif question.status == "kept" or question.stage == "review":
        if objection and objection != question.reason:
            store.save(question.reject("review", objection))
        elif not objection and question.stage == "review":
            question.status, question.stage, question.reason = "kept" if question.rows else "open", None, ""
            store.save(question)
        if question.tool:
            call = Call(tool=question.tool, arguments=question.arguments)
            _settle_phrasing(tools, call, question.text, not objection)


def _settle_phrasing(tools: ToolStore, call: Call, question: str, stands: bool) -> None:
    """A tool is no longer found by a wording that it answered badly, so that a better tool can take it."""
    if not (resolved := _resolved(tools, call)):
        return
    tool, arguments = resolved
    origin, target = (tool.disputed, tool.phrasings) if stands else (tool.phrasings, tool.disputed)
    if moved := [text for text in origin if filled(text, arguments).casefold() == question.casefold()]:
        origin[:] = [text for text in origin if text not in moved]
        target += [text for text in moved if text not in target]
        tools.save(tool)


def _count(tools: ToolStore, ratings: Sequence[Rating], touched: set[str]) -> None:
    """A merged tool's ratings count for the tool that took its place."""
    heirs = {}
    for name in touched | {call.tool for rating in ratings for call in rating.calls}:
        if resolved := _resolved(tools, Call(tool=name, arguments={})):
            heirs[name] = resolved[0]
    counts = Counter(
        (name, rating.usable)
        for rating in ratings
        for name in {heirs[call.tool].name for call in rating.calls if call.tool in heirs}
    )
    for tool in {heirs[name].name: heirs[name] for name in touched & heirs.keys()}.values():
        evidence, counted = tool.evidence, (counts[tool.name, True], counts[tool.name, False])
        if (evidence.usable, evidence.unusable) != counted:
            evidence.usable, evidence.unusable = counted
            tools.save(tool)


def _resolved(tools: ToolStore, call: Call) -> tuple[Tool, Arguments] | None:
    tool = tools.get(call.tool)
    return tools.resolve(tool, call.arguments) if tool else None
