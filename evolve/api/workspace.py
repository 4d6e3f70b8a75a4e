"""One store, and all that can be done with it."""

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from evolve.api.answering import Answering, Mode
from evolve.api.notes import Notes
from evolve.api.questions import Questions
from evolve.api.resources import Resources
from evolve.api.status import status_of
from evolve.api.tools import Tools
from evolve.campaign import Allowance, Campaign, Progress
from evolve.errors import InputError
from evolve.files import question_line, read_questions
from evolve.models.providers import DEFAULT_MODEL
from evolve.notebook import note_of, read_procedures
from evolve.prompts import Language
from evolve.settings import Config, SandboxKind, load_settings
from evolve.solver.asking import Answer
from evolve.store.records import CampaignRecord, key_of
from evolve.training.messages import conversations
from evolve.training.scoring import score

_DEFAULT_QUESTIONS = 100

Models = str | Sequence[str] | None


class Workspace:
    def __init__(self, store: str | Path) -> None:
        self._resources = Resources(store)
        self._answering = Answering(self._resources)
        self.tools = Tools(self._resources, self._answering.forget)
        self.questions = Questions(self._resources)
        self.notes = Notes(self._resources, self._answering.forget)

    def explore(
        self,
        *sources: str | Path,
        model: Models = None,
        questions: int | None = None,
        rounds: int = 3,
        minutes: float | None = None,
        tokens: int | None = None,
        seed: int = 0,
        goal: str = "",
        procedures: str | Path | None = None,
        language: Language | None = None,
        sandbox: SandboxKind | None = None,
        config: Config = None,
        progress: Callable[[Progress], None] = lambda _: None,
    ) -> dict[str, Any]:
        """Run a campaign on each source, or resume it. The sources share the budget equally."""
        limits = [math.inf if limit is None else limit for limit in (questions, tokens, minutes)]
        if (
            not sources
            or rounds < 1
            or not all(limit >= 0 for limit in limits)
            or language not in (None, "en", "zh")
        ):
            raise InputError(
                "Name a source, a language of en or zh, one round or more, and no negative budget."
            )
        if min(limits) == math.inf:
            limits[0] = _DEFAULT_QUESTIONS
        resources = self._resources
        steps = read_procedures(Path(procedures)) if procedures else {}
        given = load_settings(config).model_dump(exclude_unset=True)
        if sandbox:
            given["sandbox"] = {**given.get("sandbox", {}), "kind": sandbox}
        resources.models(_listed(model), load_settings(given))
        for location in sources[1:]:
            resources.register(str(location), given, language)  # A bad source is refused before any work.
        for place, location in enumerate(sources):
            bench = resources.register(str(location), given, language)
            bench.sandbox()
            names = _listed(model) or [DEFAULT_MODEL]
            gateway = resources.gateway(names, bench.settings, seed)
            bench.record.models = names
            key = key_of(bench.name, names, seed, goal)
            record = bench.store.get(CampaignRecord, key) or CampaignRecord(
                id=key, source=bench.name, models=names, seed=seed, goal=goal
            )
            notes = [note_of(bench.name, "procedure", text, "user", title) for title, text in steps.items()]
            bench.store.save(bench.record, record, *notes)
            most_questions, most_tokens = (_share(limit, place, len(sources)) for limit in limits[:2])
            allowance = Allowance(most_questions, most_tokens, 60 * limits[2] / len(sources), rounds)
            self._answering.forget()
            Campaign(bench, gateway, record, allowance, progress).run()
        return self.status()

    def ask(
        self,
        question: str,
        *,
        mode: Mode = "auto",
        model: Models = None,
        source: str | None = None,
        learn: bool = False,
        config: Config = None,
    ) -> Answer:
        line = question_line({"question": question})
        return next(self._answering.answer([line], mode, _listed(model), source, learn, config))

    def ask_file(
        self,
        questions: str | Path,
        *,
        mode: Mode = "auto",
        model: Models = None,
        source: str | None = None,
        learn: bool = False,
        config: Config = None,
    ) -> Iterator[Answer]:
        """The answers in the file's order. Searches for many questions advance together."""
        return self._answering.answer(
            read_questions(Path(questions)), mode, _listed(model), source, learn, config
        )

    def evaluate(
        self,
        questions: str | Path,
        *,
        split: Sequence[str] = (),
        mode: Mode = "auto",
        model: Models = None,
        source: str | None = None,
        config: Config = None,
    ) -> dict[str, Any]:
        """Score the answers to a file of questions with known answers. Nothing is learnt from them."""
        lines = [
            line for line in read_questions(Path(questions)) if not split or line.split in _listed(split)
        ]
        if not lines:
            raise InputError(f"{questions} has no question in the split {', '.join(_listed(split))}.")
        if unknown := [line.id for line in lines if line.answer is None]:
            raise InputError(f"Question {unknown[0]} of {questions} has no answer to score against.")
        answers = list(self._answering.answer(lines, mode, _listed(model), source, False, config))
        return score(answers, lines, self._answering.text_sources())

    def export(
        self,
        out: str | Path,
        *,
        format: Literal["messages"] = "messages",
        outcome: Literal["success", "failure", "all"] = "success",
        source: str | None = None,
    ) -> int:
        """Write trajectories as JSON Lines, and give their number."""
        if format != "messages" or outcome not in ("success", "failure", "all"):
            raise InputError("The format must be messages, and the outcome success, failure or all.")
        records, path = self._resources.records(), Path(out).expanduser().resolve()
        self._resources.records(source)
        if any(
            path == Path(place).resolve()
            for place in (self._resources.location, *(r.location for r in records))
        ):
            raise InputError(f"{out} is the store or one of its sources, so it is not overwritten.")
        count, partial = 0, path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with partial.open("w", encoding="utf-8") as file:
                for conversation in conversations(self._resources.store, outcome, source):
                    count += 1
                    file.write(json.dumps(conversation, ensure_ascii=False) + "\n")
            if not count:
                raise InputError("The store has no such trajectories yet. Run `evolve explore` with a model.")
            partial.replace(path)
        except OSError as error:
            raise InputError(f"Cannot write {out}: {error.strerror}.") from None
        finally:
            if partial.exists():
                partial.unlink()
        return count

    def status(self, source: str | None = None) -> dict[str, Any]:
        return status_of(self._resources, source)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listed(names: Models) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


def _share(total: float, place: int, among: int) -> float:
    return total if total == math.inf else (total + among - 1 - place) // among
