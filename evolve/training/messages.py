"""Trajectories as chat conversations: one for each leaf of each search."""

import json
from collections.abc import Iterator
from typing import Any

from evolve.solver.agent import conversation
from evolve.store.records import Question, Trajectory
from evolve.store.store import Store


def conversations(store: Store, outcome: str, source: str | None) -> Iterator[dict[str, Any]]:
    """A path holds only steps that the model took. What a retry was told of its siblings is left out."""
    for trajectory in store.each(Trajectory, source):
        question = store.get(Question, trajectory.question)
        assert question is not None
        for index, leaf in enumerate(trajectory.nodes):
            if leaf.verdict is None or outcome not in ("all", leaf.verdict):
                continue
            turns = conversation(trajectory, trajectory.path(index))
            if turns[-1].role == "user":
                turns.pop()
            yield {
                "messages": [{"role": turn.role, "content": turn.content} for turn in turns],
                **({"tools": json.loads(trajectory.functions)} if trajectory.functions else {}),
                "id": f"{trajectory.id}-{index}",
                "outcome": leaf.verdict,
                "cause": leaf.cause,
                "question": question.text,
                "question_id": question.id,
                "kept": question.status == "kept",
                "witnessed": question.witness is not None,
                "source": trajectory.source,
                "model": trajectory.model,
                "format": trajectory.format,
                "procedure": trajectory.procedure,
            }
