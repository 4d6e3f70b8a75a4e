"""One store, and all that can be done with it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

from evolve.answering.answer import Answer
from evolve.campaign.campaign import Progress
from evolve.clock import Day
from evolve.curation.retesting import retest_all
from evolve.errors import InputError
from evolve.files import home_expanded, question_line, read_questions
from evolve.prompts import Language
from evolve.settings import Config, SandboxKind, load_settings
from evolve.store.records import key_of
from evolve.training.export import Selection
from evolve.training.scoring import compared, score
from evolve.training.tasks import TaskSet
from evolve.training.tuning.plan import Stage
from evolve.workspace import retriever
from evolve.workspace.answering import Answering, Mode, Models, campaign_models, listed
from evolve.workspace.exploring import estimate_cost, explore
from evolve.workspace.exporting import export_trees
from evolve.workspace.notes import Notes
from evolve.workspace.questions import Questions
from evolve.workspace.ratings import Ratings
from evolve.workspace.reporting import write_report
from evolve.workspace.resources import Resources, own_errors
from evolve.workspace.sources import Sources
from evolve.workspace.status import status_of
from evolve.workspace.tools import Tools
from evolve.workspace.training import Tell, Trainer, tune_on_files, with_base

_VERDICT = {"held_out", "before", "after", "adopted"}


class Workspace:
    def __init__(self, store: str | Path, private: bool = False) -> None:
        self.resources = Resources(store, private)
        self._answering = Answering(self.resources)
        self.sources = Sources(self.resources, self._answering.forget)
        self.tools = Tools(self.resources, self._answering.forget)
        self.questions = Questions(self.resources)
        self.notes = Notes(self.resources, self._answering.forget)
        self.ratings = Ratings(self.resources, self._answering.forget)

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
        train: bool = False,
        cluster: str | None = None,
        today: Day = None,
        progress: Callable[[Progress], None] = lambda _: None,
    ) -> dict[str, Any]:
        """Run a campaign on each source, or resume it. They share the budget by what each has to teach."""
        self._answering.forget()
        explore(
            self.resources, sources, model=model, questions=questions, rounds=rounds, minutes=minutes,
            tokens=tokens, seed=seed, goal=goal, procedures=procedures, language=language, sandbox=sandbox,
            config=config, train=train, cluster=cluster, today=today, progress=progress,
        )  # fmt: skip
        return self.status()

    def estimate(
        self,
        *sources: str | Path,
        model: Models = None,
        questions: int | None = None,
        tokens: int | None = None,
        language: Language | None = None,
        config: Config = None,
    ) -> dict[str, Any]:
        """About how many questions, calls and tokens a campaign would take. It calls no model."""
        return estimate_cost(
            self.resources, sources, model=model, questions=questions, tokens=tokens, language=language,
            config=config,
        )  # fmt: skip

    def ask(
        self,
        question: str,
        *,
        mode: Mode = "auto",
        model: Models = None,
        source: str | None = None,
        learn: bool = False,
        config: Config = None,
        today: Day = None,
        history: Sequence[str] = (),
    ) -> Answer:
        """`history` holds the earlier questions, oldest first, by which a follow-up is understood."""
        line = question_line({"question": question, "today": today, "history": history})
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
        today: Day = None,
    ) -> Iterator[Answer]:
        """The answers in the file's order. Searches for many questions advance together."""
        lines = read_questions(questions, answers=False, today=today)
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
        against_model: Models = None,
        against_store: str | Path | None = None,
        today: Day = None,
    ) -> dict[str, Any]:
        """Score the answers to a file of questions with known answers. Nothing is learnt from them."""
        splits = {name.strip().casefold() for name in listed(split)}
        lines = [
            line
            for line in read_questions(questions, today=today)
            if not splits or line.split.strip().casefold() in splits
        ]
        if not lines:
            raise InputError(f"{questions} has no question in the split {', '.join(listed(split))}.")
        if unknown := [line.id for line in lines if line.answer is None]:
            raise InputError(f"Question {unknown[0]} of {questions} has no answer to score against.")
        with (
            Workspace(against_store, self.resources.private) if against_store else nullcontext(self) as other
        ):
            sides = [(self._answering, listed(model))]
            if against_store or against_model:
                sides.append((other._answering, listed(against_model or model)))
            # Bad input on either side is refused before the first question is asked.
            asking = [(side, side.answer(lines, mode, names, source, False, config)) for side, names in sides]
            scores, *rival = (score(list(answers), lines, side.equalities()) for side, answers in asking)
        return {**scores, "against": compared(scores, rival[0])} if rival else scores

    def export(self, out: str | Path, **selection: Any) -> int:
        """Write trajectories for a trainer, and give their number."""
        return int(self.export_with_card(out, **selection)["trajectories"])

    @own_errors()
    def export_with_card(self, out: str | Path, **selection: Any) -> dict[str, Any]:
        self.resources.screened()
        return export_trees(self.resources, out, Selection(**selection))

    @own_errors()
    def environment(
        self, *, source: str | None = None, validation: float = 0.1, questions: int = 0,
        template: str | None = None, config: Config = None,
    ) -> TaskSet:  # fmt: skip
        """A source's tasks, tools and reward, for reinforcement learning. It works until `close`."""
        resources = self.resources
        retest_all(resources.store, resources.tools, resources.environment, source)
        return TaskSet(
            resources.environment(resources.record(source), config), validation, questions, template
        )

    @own_errors()
    def train(
        self,
        *,
        out: str | Path | None = None,
        base: str | None = None,
        data: str | Path | None = None,
        pairs: str | Path | None = None,
        grpo: int | None = None,
        source: str | None = None,
        seed: int = 0,
        config: Config = None,
        progress: Tell = lambda _: None,
    ) -> dict[str, Any]:
        """Fine-tune a model on a source's trajectories, or on files that were exported."""
        resources = self.resources
        given: dict[Stage, str | Path | None] = {"supervised": data, "dpo": pairs}
        if files := {stage: home_expanded(path).resolve() for stage, path in given.items() if path}:
            if out is None:
                raise InputError("Name a folder for the model with --out.")
            folder, settings = resources.folder(out, "models"), with_base(load_settings(config), base, grpo)
            return {
                "model": f"local/{folder}",
                **tune_on_files(folder, files, settings, seed, progress).model_dump(),
            }
        self._answering.forget()
        env = resources.environment(resources.record(source), config)
        settings, folder = with_base(env.settings, base, grpo), resources.folder(out, "models")
        if out is None:
            state = (resources.tools(env.record).revision(), self.status(env.name)["trajectories"])
            folder /= key_of(env.name, settings, seed, state)
        note, update = Trainer(resources, env, progress).model(folder, settings, seed)
        return {"model": update.made, **note.model_dump(), **update.model_dump(include=_VERDICT)}

    @own_errors()
    def train_retriever(
        self, *, out: str | Path | None = None, source: str | None = None, seed: int = 0,
        progress: Tell = lambda _: None,
    ) -> dict[str, Any]:  # fmt: skip
        """Fine-tune the embedder on a source's questions. Searches use it if held-out ones do better."""
        self._answering.forget()
        self.resources.screened()
        return retriever.train(self.resources, self.resources.record(source), out, seed, progress)

    @own_errors()
    def train_prompt(
        self, *, model: Models = None, source: str | None = None, seed: int = 0, config: Config = None
    ) -> dict[str, Any]:
        """Have a model propose advice for the solver. It is used if held-out questions do better."""
        trainer, models = self._trainer(model, source, config)
        update = trainer.prompt(models, seed)
        return {"advice": update.made, **update.model_dump(include=_VERDICT)}

    @own_errors()
    def train_templates(
        self, *, count: int = 4, model: Models = None, source: str | None = None, seed: int = 0,
        config: Config = None,
    ) -> list[dict[str, Any]]:  # fmt: skip
        """Have a model draft, rate and try prompt templates. The good ones are kept for exports."""
        trainer, models = self._trainer(model, source, config)
        return trainer.templates(models, count, seed)

    def _trainer(self, model: Models, source: str | None, config: Config) -> tuple[Trainer, list[str]]:
        self._answering.forget()
        env = self.resources.environment(self.resources.record(source), config)
        if (models := listed(model) or campaign_models(env, needed=True)) == ["none"]:
            raise InputError("This needs a model.")
        return Trainer(self.resources, env, lambda _: None), models

    def status(self, source: str | None = None) -> dict[str, Any]:
        return status_of(self.resources, source)

    @own_errors()
    def report(self, out: str | Path = "report.html", source: str | None = None) -> Path:
        """Write one self-contained page on what campaigns made and cost."""
        self.resources.screened()
        return write_report(self.resources, out, source)

    def close(self) -> None:
        self.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
