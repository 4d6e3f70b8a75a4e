"""Runs a training's stages in turn, from wherever it last stopped."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from evolve.errors import EvolveError, InputError
from evolve.files import write_lines
from evolve.models.trained import NOTE, Trained, trained
from evolve.models.weights import original_folder
from evolve.settings import TrainingSettings
from evolve.training.tuning.plan import CAUSE, PLAN, REPORT, SOURCE_VARIABLE, Plan, Stage
from toolstore.private import private_file, private_folder

WORK = "training"
_NEWS = "evolve: "
# These may change between two runs of one training.
_INCIDENTAL = {"parts", "held_out", "checkpoint_steps"}


class _Turn(BaseModel):
    model_config = ConfigDict(strict=True)

    role: Literal["system", "user", "assistant"]
    content: str


class _Conversation(BaseModel):
    messages: list[_Turn] = Field(min_length=2)
    template: str = ""


class _Pair(BaseModel):
    prompt: list[_Turn] = Field(min_length=1)
    chosen: tuple[_Turn]
    rejected: tuple[_Turn]


class _Task(BaseModel):
    prompt: list[_Turn] = Field(min_length=1)
    task: str


_ROWS: dict[Stage, tuple[type[BaseModel], str]] = {
    "supervised": (_Conversation, "`evolve export --format messages`"),
    "dpo": (_Pair, "`evolve export --format dpo`"),
    "grpo": (_Task, "a source's tasks"),
}


def check_installed(settings: TrainingSettings) -> None:
    if not (find_spec("trl") and find_spec("peft")):
        raise InputError("Training needs TRL and PEFT. Install Evolve with the extra [train].")
    if settings.minutes and settings.gpus > 1:
        raise InputError("training.minutes is for one device, as several would not stop at the same step.")
    if settings.zero3 and not find_spec("deepspeed"):
        raise InputError("training.zero3 needs DeepSpeed: pip install deepspeed.")


@contextmanager
def work_folder(out: Path) -> Iterator[Path]:
    """Where one process keeps the data and checkpoints of the model in `out`."""
    work = out / WORK
    try:
        if out.exists() and any(out.iterdir()) and not (work / "lock").exists():
            raise InputError(f"{out} holds other files. Name a new folder with --out.")
        private_file(private_folder(private_folder(out) / WORK) / "lock")
        with FileLock(work / "lock.held", mode=0o600, blocking=False):
            yield work
    except Timeout:
        raise InputError(f"Another process is training in {out}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to the folder {out}: {error.strerror}.") from None


def tune(
    out: Path, files: dict[Stage, Path], settings: TrainingSettings, seed: int, tell: Callable[[str], None],
    source: str = "",
) -> Trained:  # fmt: skip
    """The caller holds `work_folder(out)`. `source` is passed on to GRPO's process."""
    seen = Counter[str]()
    digests = {stage: _checked_digest(path, stage, seen) for stage, path in files.items()}
    base = trained(f"local/{settings.base}")
    # The model is to be asked as it was taught.
    taught = [*filter(seen.get, settings.templates), *(name for name, _ in seen.most_common())]
    template = next(filter(None, taught), base.template if base else "")
    about = [digests, settings.model_dump(exclude=_INCIDENTAL), base and base.id, template, seed]
    key = hashlib.sha256(json.dumps(about, sort_keys=True).encode()).hexdigest()[:16]
    plan = Plan(id=key, settings=settings, seed=seed, files=files, work=out / WORK)
    finished, plan_file = trained(f"local/{out}"), plan.work / PLAN
    begun = any(plan.work.glob("*-checkpoints/*")) or any(plan.work.glob("*-weights"))
    if (finished or begun) and Plan.model_validate_json(plan_file.read_bytes()).id != key:
        raise InputError(f"{out} holds a training on other data or settings. Name a new folder with --out.")
    if finished:
        return finished
    original_folder(settings.base)  # A download shows its progress here, and would not in a stage's process.
    write_lines(plan_file, [plan.model_dump_json()])
    for stage in files:
        if not (plan.weights(stage) / REPORT).exists():
            _run(plan, "fit", stage, tell, source)
        if not plan.model(stage).exists():
            _run(plan, "merge", stage, tell)
    for file in plan.model(list(files)[-1]).iterdir():
        file.replace(out / file.name)
    reports = {str(stage): json.loads((plan.weights(stage) / REPORT).read_bytes()) for stage in files}
    note = Trained(id=key, template=template, base=settings.base, stages=reports)
    write_lines(out / NOTE, [note.model_dump_json(indent=1)])
    for stage in files:
        for folder in (plan.checkpoints(stage), plan.model(stage), *[plan.weights(stage)] * settings.full):
            shutil.rmtree(folder, ignore_errors=True)
    return note


def _checked_digest(path: Path, stage: Stage, templates: Counter[str]) -> str:
    shape, name = _ROWS[stage]
    digest, number = hashlib.sha256(), 0
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):  # noqa: B007 (the error names it)
                digest.update(line.encode())
                if line.strip():
                    templates[getattr(shape.model_validate_json(line), "template", "")] += 1
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError:
        raise InputError(f"{path}, line {number}: not a row of {name}.") from None
    return digest.hexdigest()


def _run(plan: Plan, job: str, stage: Stage, tell: Callable[[str], None], source: str = "") -> None:
    settings, log, cause = plan.settings, plan.work / "log.txt", plan.work / CAUSE
    spread = job == "fit" and (settings.gpus > 1 or settings.zero3)
    launcher = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={settings.gpus}"] * spread
    needs_source = (job, stage) == ("fit", "grpo")
    entry = "evolve.workspace.reinforcing" if needs_source else "evolve.training.tuning.stages"
    module = ["-m", entry, job, stage, str(plan.work / PLAN)]
    cause.unlink(missing_ok=True)
    with (
        private_file(log).open("a", encoding="utf-8") as errors,
        subprocess.Popen(
            [sys.executable, "-P", *launcher, *module],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True, errors="replace",
            umask=0o077, env=os.environ | {SOURCE_VARIABLE: source if needs_source else ""},
        ) as child,
    ):  # fmt: skip
        try:
            for line in child.stdout or ():
                if line.startswith(_NEWS):
                    tell(line.removeprefix(_NEWS).strip())
            child.wait()
        finally:
            child.terminate()
    if child.returncode:
        reason = f"it ended with status {child.returncode}, perhaps out of memory"
        if cause.exists():
            reason = " ".join(cause.read_text(encoding="utf-8").split())[:300].rstrip(".")
        raise EvolveError(f"Training failed: {reason}. The same command resumes. Details are in {log}")
