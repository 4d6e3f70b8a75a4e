import asyncio
import random
import threading
from collections import Counter

import pytest

from evolve.models.concurrency import HIGHEST_LEVEL, Level, Timeouts
from tests.models.endpoint import HttpReply
from tests.models.served import replies, say, serve

__all__ = ["serve"]


def levels(level, slots, refuses, replies=20_000):
    """The levels at which a server with these slots is asked. It queues or refuses what does not fit."""
    chance, seen = random.Random(0), Counter()
    for _ in range(replies):
        if refuses and level.now > slots:
            level.crowded(slots)
        seen[level.now] += 1
        work = chance.uniform(5, 300)
        level.answered(level.now, work * chance.uniform(0.8, 1.2) * max(1, level.now / slots), work)
    return seen


@pytest.mark.parametrize(
    ("slots", "refuses", "found"),
    [
        (1, False, 8),
        (32, False, 32),
        (64, False, 64),
        (1_000, False, HIGHEST_LEVEL),
        (3, True, 3),
        (50, True, 50),
    ],
)
def test_the_level_settles_at_what_the_server_takes(slots, refuses, found):
    seen = levels(Level(None), slots, refuses)
    assert seen[found] > 0.9 * seen.total()


def test_a_level_that_was_set_is_never_passed_and_is_returned_to():
    level = Level(20)
    level.crowded(0)
    assert level.now == 1
    assert max(levels(level, 1_000, refuses=False)) == level.now == 20


@pytest.mark.parametrize(
    "fault", [HttpReply(429), HttpReply(500, {"error": {"message": "Context size has been exceeded."}})]
)
def test_a_server_that_takes_one_request_answers_all(serve, fault):
    slot, all_came = threading.Lock(), threading.Event()

    def reply(_):
        if not slot.acquire(blocking=False):
            if len(endpoint.requests) >= 8:
                all_came.set()
            raise fault
        all_came.wait(60)
        slot.release()
        return "ok"

    endpoint, model = serve("openai", reply, retries=8, backoff_seconds=0.01)
    assert {each.text for each in replies(model, *[say("hi")] * 24)} == {"ok"}
    assert model.level.now < 8


def test_time_in_the_servers_queue_is_not_counted(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("evolve.models.concurrency.time", type("Clock", (), {"monotonic": lambda: now[0]}))

    async def one_at_a_time(seconds_each):
        timeouts, server = Timeouts(0.01), asyncio.Lock()

        async def request():
            async with server:
                now[0] += seconds_each
                await asyncio.sleep(0.02)

        return await asyncio.gather(*(timeouts.within(request) for _ in range(4)))

    assert len(asyncio.run(one_at_a_time(0.006))) == 4
    with pytest.raises(TimeoutError):
        asyncio.run(one_at_a_time(0.011))
