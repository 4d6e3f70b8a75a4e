"""Improves a source's model, prompt and templates, each through the gate."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.files import home_expanded, write_lines
from evolve.models.gateway import Gateway
from evolve.models.providers import open_model
from evolve.models.trained import Trained
from evolve.prompts import Language
from evolve.settings import Settings, TrainingSettings, to_remember
from evolve.store.records import Question, SourceRecord, Update
from evolve.store.store import payer_of
from evolve.training import advice, gate
from evolve.training.drafting import draft
from evolve.training.export import NothingToExportError, Selection
from evolve.training.tasks import TaskSet
from evolve.training.tuning.plan import HELD_OUT, PLAN, Stage
from evolve.training.tuning.running import check_installed, tune, work_folder
from evolve.training.verdicts import Verdicts
from evolve.workspace.answering import usual_models
from evolve.workspace.exporting import export_trees
from evolve.workspace.resources import Resources

Tell = Callable[[str], None]

_FEWEST_ROWS = 400
_PROPOSALS = 2
_GOOD_RATING = 7
_TRIED_ON = 8


def tune_on_files(
    out: Path, files: dict[Stage, Path], settings: TrainingSettings, seed: int, tell: Tell
) -> Trained:
    check_installed(settings)
    if settings.grpo_steps:
        raise InputError("GRPO's rewards come from a store's source, so it cannot go with --data or --pairs.")
    if "pairs" not in settings.model_fields_set:
        settings = settings.model_copy(update={"pairs": sys.maxsize})
    with work_folder(out):
        return tune(out, files, settings, seed, tell)


class Trainer:
    def __init__(self, resources: Resources, env: Environment, tell: Tell) -> None:
        self._resources, self._env, self._tell = resources, env, tell

    def model(
        self, out: Path, settings: TrainingSettings, seed: int, rounds: Sequence[int] = ()
    ) -> tuple[Trained, Update]:
        check_installed(settings)
        record = self._env.record
        with work_folder(out) as work:
            files = self._exported(work, settings, seed, rounds)
            source = [str(self._resources.location), record.id, to_remember(self._env.settings)]
            note = tune(out, files, settings, seed, self._tell, json.dumps(source))
        name, old = f"local/{out}", usual_models(self._env, needed=True)
        self._tell(f"comparing it with {', '.join(old)} on {len(self._questions)} held-out questions")
        update = _verdict("model", name, self._attempt(record, [name]), self._attempt(record, old))
        return note, self._keep(update, trained=name)

    def prompt(self, models: list[str], seed: int) -> Update:
        env, record = self._env, self._env.record
        if not (cases := list(advice.failures(env))):
            raise NothingToExportError("The store has no failures to learn from. Run `evolve explore`.")
        samples = range(seed * _PROPOSALS, (seed + 1) * _PROPOSALS)
        proposed = self._gateway(models).run_each(advice.propose(env, cases, each) for each in samples)
        old = self._attempt(record, models)
        updates = [
            _verdict("prompt", text, self._attempt(record.model_copy(update={"advice": text}), models), old)
            for text in dict.fromkeys(filter(None, proposed))
        ]
        best = max(
            updates, key=lambda each: (each.adopted, each.after), default=_verdict("prompt", "", old, old)
        )
        return self._keep(best, advice=best.made)

    def templates(self, models: list[str], count: int, seed: int) -> list[dict[str, Any]]:
        """One is kept if it is rated well, and the model does as well with it as with `brief`."""
        record, languages = self._env.record, get_args(Language)
        wanted: list[tuple[Language, int]] = [(languages[n % 2], seed * count + n // 2) for n in range(count)]
        drafts = self._gateway(models).run_each(draft(*each) for each in wanted)
        report, bar = [], None
        for template, rating in {each[0].name: each for each in drafts if each}.values():
            right = None
            if rating >= _GOOD_RATING:
                bar = self._right_with(record, models, "brief") if bar is None else bar
                with_it = record.model_copy(update={"templates": [template]})
                right = self._right_with(with_it, models, template.name)
            kept = right is not None and right >= max(1, bar or 0)
            report.append({**template.model_dump(), "rating": rating, "right": right, "kept": kept})
            if kept and template not in record.templates:
                self._change(templates=[*record.templates, template])
        return report

    def _exported(
        self, work: Path, settings: TrainingSettings, seed: int, rounds: Sequence[int]
    ) -> dict[Stage, Path]:
        """A training that has begun goes on with its own files, whatever the store has gained since."""
        files: dict[Stage, Path] = {"supervised": work / "messages.jsonl", "dpo": work / "pairs.jsonl"}
        files |= {"grpo": work / "tasks.jsonl"} if settings.grpo_steps else {}
        if not ((work / PLAN).exists() and any(work.glob("*-*/*"))):
            self._tell("exporting")
            if settings.grpo_steps:
                self._write_tasks(files["grpo"], settings)
            searches = Verdicts(self._env.store, self._env.tools, self._env.record).searches()
            solved = sum(any(tree.leaves("success") for tree in trees) for trees in searches)
            drilled = sum(
                len(tool.phrasings) for tool in self._env.tools.all(self._env.name) if tool.is_drill
            )
            count = settings.demonstrations
            count = max(solved + drilled, _FEWEST_ROWS - solved) if count is None else count
            selection = Selection(
                source=self._env.name, rounds=list(rounds), validation=gate.HELD_OUT_SHARE, seed=seed,
                demonstrations=count, demonstration_share=1, templates=settings.templates,
                agent_formats=settings.formats,
            )  # fmt: skip
            export_trees(self._resources, files["supervised"], selection, self._env.settings)
            files["dpo"].unlink(missing_ok=True)
            if settings.pairs:
                demonstrations = min(count, 2 * settings.pairs)
                pairs = replace(selection, format="dpo", demonstrations=demonstrations, seed=seed + 1_000_000)
                with suppress(NothingToExportError):
                    export_trees(self._resources, files["dpo"], pairs, self._env.settings)
        return {stage: path for stage, path in files.items() if path.exists() and path.stat().st_size}

    def _write_tasks(self, file: Path, settings: TrainingSettings) -> None:
        wanted = min(_FEWEST_ROWS, settings.grpo_steps * settings.batch * settings.accumulate)
        tasks = TaskSet(self._env, gate.HELD_OUT_SHARE, wanted, settings.templates[0])
        if len(rows := tasks.tasks()) < settings.batch * settings.accumulate * settings.gpus:
            raise NothingToExportError("The store has too few checked questions for a step of GRPO.")
        write_lines(file, map(json.dumps, rows))
        write_lines(file.with_name(HELD_OUT), map(json.dumps, tasks.tasks("validation")))

    @cached_property
    def _questions(self) -> list[Question]:
        return gate.held_out(self._env)

    def _right_with(self, record: SourceRecord, models: list[str], template: str) -> int:
        settings = self._env.settings
        solver = settings.solver.model_copy(update={"template": template, "steps": 2})
        tried = self._attempt(record, models, settings.model_copy(update={"solver": solver}), _TRIED_ON)
        return tried.count(True)

    def _attempt(
        self,
        record: SourceRecord,
        models: list[str],
        settings: Settings | None = None,
        most: int | None = None,
    ) -> list[bool | None]:
        env = self._resources.environment(record, settings or self._env.settings)
        return gate.attempt(env, self._gateway(models), self._questions[:most])

    def _gateway(self, models: list[str]) -> Gateway:
        gateway = self._resources.gateway(models, self._env.settings)
        gateway.payer = payer_of("train", self._env.name)
        return gateway

    def _keep(self, update: Update, **if_adopted: str) -> Update:
        if update.adopted:
            self._change(**if_adopted)
        return update

    def _change(self, **fields: Any) -> None:
        """Training is slow, so the stored record may have changed meanwhile."""
        with self._resources.store.transaction():
            self._resources.store.save(self._resources.record(self._env.name).model_copy(update=fields))
        for name, value in fields.items():
            setattr(self._env.record, name, value)


def _verdict(
    part: Literal["model", "prompt"], made: str, tried: list[bool | None], before_it: list[bool | None]
) -> Update:
    new, old = gate.answered_by_both(tried, before_it)
    before, after = (sum(each) / max(1, len(each)) for each in (old, new))
    adopted = bool(new) and gate.compare(new, old).is_win
    return Update(part=part, made=made, held_out=len(new), before=before, after=after, adopted=adopted)


def with_base(settings: Settings, base: str | None, grpo: int | None = None) -> TrainingSettings:
    """`base` may be spelt as a `--model` is."""
    origin = (base or settings.training.base).strip().removeprefix("local/")
    if origin.startswith(("openai/", "mistral/")) and not home_expanded(origin).is_dir():
        raise InputError(
            f"{origin} is behind an endpoint. Use `evolve export`, and its vendor's fine-tuning."
        )
    open_model(f"local/{origin}")  # It refuses what is neither a model's folder nor a repository.
    folder = home_expanded(origin)
    if grpo is not None and grpo < 0:
        raise InputError("The number of GRPO's steps must be 0 or more.")
    changes = {"base": str(folder.resolve()) if folder.is_dir() else origin}
    return settings.training.model_copy(update=changes | ({} if grpo is None else {"grpo_steps": grpo}))
