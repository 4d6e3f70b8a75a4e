"""Work that needs a model is written as a generator, so that many pieces advance in one batch."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Literal, TypeVar

from evolve.errors import EvolveError
from evolve.models.protocol import Message, Reply

Role = Literal["explore", "word", "evolve", "judge", "solve", "retry", "summarise", "note", "read"]


@dataclass(frozen=True)
class Call:
    role: Role
    messages: tuple[Message, ...]
    prefill: str = ""
    pattern: str = ""
    stop: tuple[str, ...] = ()
    functions: str = ""
    sample: int = 0
    voter: int = 0
    """Which of the campaign's models answers; the numbers wrap around."""
    room: int = 0
    """Tokens that the reply may take beyond its role's limit, where one call asks for many things."""


@dataclass
class Meter:
    """Counts what a task would cost with no cache of calls."""

    tokens: int = 0


class BudgetSpentError(Exception):
    """Raised inside a task whose call the budget does not cover."""


class PromptRefusedError(EvolveError):
    """Raised inside a task whose prompt the endpoint would not take. It is no failure of the model's."""


T = TypeVar("T")
Task = Generator[list[Call], list[Reply | None], T]


def complete(call: Call) -> Task[Reply]:
    (reply,) = yield [call]
    if reply is None:
        raise BudgetSpentError
    if reply.finish == "refused":
        raise PromptRefusedError(reply.text)
    return reply


def together(tasks: Iterable[Task[T]]) -> Task[list[T | None]]:
    """Advance the tasks in step. One that the budget cuts short, or whose prompt is refused, gives None."""
    running = dict(enumerate(tasks))
    results: list[T | None] = [None] * len(running)
    replies: dict[int, list[Reply | None]] = {}
    while running:
        calls: dict[int, list[Call]] = {}
        for index, task in list(running.items()):
            try:
                calls[index] = task.send(replies[index]) if index in replies else next(task)
            except StopIteration as end:
                results[index] = end.value
                del running[index]
            except (BudgetSpentError, PromptRefusedError):
                del running[index]
        if running:
            answers = iter((yield [call for batch in calls.values() for call in batch]))
            replies = {index: [next(answers) for _ in batch] for index, batch in calls.items()}
    return results


def all_of(tasks: Iterable[Task[T]]) -> Task[list[T]]:
    """As `together`, for work that is of no use unless every part ends."""
    return list(map(unboxed, (yield from together(map(boxed, tasks)))))


def metered(task: Task[T], meter: Meter) -> Task[T]:
    try:
        calls = next(task)
        while True:
            replies = yield calls
            meter.tokens += sum(reply.computed_tokens for reply in replies if reply)
            calls = task.send(replies)
    except StopIteration as end:
        result: T = end.value
        return result


def boxed(task: Task[T]) -> Task[tuple[T] | PromptRefusedError]:
    """Wrap the result, so that it can be told from a task that was cut short or refused."""
    try:
        return ((yield from task),)
    except PromptRefusedError as refusal:
        return refusal


def unboxed(result: tuple[T] | PromptRefusedError | None) -> T:
    if not isinstance(result, tuple):
        raise result or BudgetSpentError
    return result[0]
