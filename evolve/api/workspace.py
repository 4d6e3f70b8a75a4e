"""One store, and all that can be done with it."""

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self, get_args

from evolve.api.answering import Answering, Mode, Models, listed
from evolve.api.notes import Notes
from evolve.api.questions import Questions
from evolve.api.resources import Resources, own_errors
from evolve.api.retriever import train
from evolve.api.status import status_of
from evolve.api.tools import Tools
from evolve.campaign import Allowance, Campaign, Progress
from evolve.errors import InputError
from evolve.files import checked_text, question_line, read_questions, write_lines
from evolve.models.providers import DEFAULT_MODEL
from evolve.notebook import note_of, read_procedures
from evolve.prompts import Language
from evolve.settings import Config, SandboxKind
from evolve.solver.asking import Answer
from evolve.store.records import CampaignRecord, key_of
from evolve.training.messages import conversations
from evolve.training.scoring import score

_DEFAULT_QUESTIONS = 100


class Workspace:
    def __init__(self, store: str | Path) -> None:
        self._resources = Resources(store)
        self._answering = Answering(self._resources)
        self.tools = Tools(self._resources, self._answering.forget)
        self.questions = Questions(self._resources)
        self.notes = Notes(self._resources, self._answering.forget)

    @own_errors()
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
        if not sources:
            raise InputError("Name a source: a file, a folder or a database URL.")
        numbers = {"questions": questions, "tokens": tokens, "minutes": minutes, "seed": seed}
        if wrong := [name for name, number in numbers.items() if number is not None and not number >= 0]:
            raise InputError(f"{wrong[0]} must be 0 or more.")
        if rounds < 1:
            raise InputError("rounds must be 1 or more.")
        if language not in (None, *_languages()):
            raise InputError(f"There are prompts in {' and '.join(_languages())}, and none in {language}.")
        limits = [math.inf if limit is None else limit for limit in (questions, tokens, minutes)]
        if min(limits) == math.inf:
            limits[0] = _DEFAULT_QUESTIONS
        goal = checked_text(goal, "The goal") if goal.strip() else ""
        steps = read_procedures(procedures) if procedures else {}
        resources, names = self._resources, listed(model) or [DEFAULT_MODEL]
        registered = resources.register([str(each) for each in sources], config, language, sandbox)
        for _, settings in registered:
            resources.models(names, settings)  # Bad input is refused before any work, and leaves no store.
            resources.sandbox(settings)
        for place, (source, settings) in enumerate(registered):
            bench = resources.bench(source, settings)
            source.models, source.own_server = names, bool(os.environ.get("OPENAI_BASE_URL"))
            key = key_of(bench.name, names, seed, goal)
            record = bench.store.get(CampaignRecord, key) or CampaignRecord(
                id=key, source=bench.name, models=names, seed=seed, goal=goal
            )
            notes = [note_of(bench.name, "procedure", text, "user", title) for title, text in steps.items()]
            bench.store.save(source, record, *notes)
            most_questions, most_tokens = (_share(limit, place, len(registered)) for limit in limits[:2])
            allowance = Allowance(most_questions, most_tokens, 60 * limits[2] / len(registered), rounds)
            self._answering.forget()
            Campaign(bench, resources.gateway(names, settings, seed), record, allowance, progress).run()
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
        return next(self._answering.answer([line], mode, listed(model), source, learn, config))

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
        lines = read_questions(questions, answers=False)
        return self._answering.answer(lines, mode, listed(model), source, learn, config)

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
        splits = {name.strip().casefold() for name in listed(split)}
        lines = [
            line
            for line in read_questions(questions)
            if not splits or line.split.strip().casefold() in splits
        ]
        if not lines:
            raise InputError(f"{questions} has no question in the split {', '.join(listed(split))}.")
        if unknown := [line.id for line in lines if line.answer is None]:
            raise InputError(f"Question {unknown[0]} of {questions} has no answer to score against.")
        answers = list(self._answering.answer(lines, mode, listed(model), source, False, config))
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
        self._resources.records(source)
        self._resources.refuse_to_overwrite(out)
        found = conversations(self._resources.store, outcome, source)
        if (first := next(found, None)) is None:
            raise InputError("The store has no such trajectories yet. Run `evolve explore` with a model.")
        return write_lines(out, (json.dumps(each, ensure_ascii=False) for each in chain([first], found)))

    @own_errors()
    def train_retriever(
        self, *, out: str | Path | None = None, source: str | None = None, seed: int = 0
    ) -> dict[str, Any]:
        """Fine-tune the embedder on a source's questions. Searches use it if held-out ones do better."""
        self._answering.forget()
        return train(self._resources, self._resources.record(source), out, seed)

    def status(self, source: str | None = None) -> dict[str, Any]:
        return status_of(self._resources, source)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _languages() -> list[str]:
    return [language for language in get_args(Language) if (files("evolve.prompts") / language).is_dir()]


def _share(total: float, place: int, among: int) -> float:
    return total if total == math.inf else (total + among - 1 - place) // among
