"""What the benchmarks share: their questions, their stores and their results."""

import argparse
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import evolve
from evolve.environment import Environment
from evolve.files import QuestionLine
from evolve.models.providers import DEFAULT_MODEL
from evolve.settings import Config
from evolve.workspace.resources import Resources
from evolve.workspace.workspace import Workspace

RESULTS = Path(__file__).parent / "results"
GEOQUERY = "geoquery/geography.sqlite"


class Known(QuestionLine):
    source: str
    sql: str = ""


@dataclass(frozen=True)
class Database:
    path: Path
    questions: list[Known]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds geoquery, spider and the other sets")
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="where stores are kept, to resume from"
    )
    parser.add_argument("--model", default=DEFAULT_MODEL)
    return parser


def databases(folder: Path, splits: Sequence[str]) -> list[Database]:
    lines = (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    questions = [known for known in map(Known.model_validate_json, lines) if known.split in splits]
    sources = sorted({question.source for question in questions})
    return [Database(folder / name, [q for q in questions if q.source == name]) for name in sources]


def builtin_store(runs: Path, source: Path) -> Path:
    """A store with the tools of the built-in probes alone."""
    store = runs / "builtin" / f"{source.stem}.db"
    if not store.exists():
        store.parent.mkdir(parents=True, exist_ok=True)
        with evolve.open(partial := store.with_suffix(".partial")) as workspace:
            workspace.explore(source, model="none")
        partial.rename(store)
    return store


def empty_store(store: Path, source: Path) -> Path:
    with evolve.open(store) as workspace:
        workspace.explore(source, model="none", config={"explorer": {"probes": 0}})
    return store


def evaluate(workspace: Workspace, questions: Sequence[Known], **options: Any) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        file = Path(folder, "questions.jsonl")
        file.write_text("".join(known.model_dump_json() + "\n" for known in questions), encoding="utf-8")
        return workspace.evaluate(file, **options)


@contextmanager
def opened(store: Path, config: Config = None) -> Iterator[tuple[Resources, Environment]]:
    with closing(Resources(store)) as resources:
        yield resources, resources.environment(resources.record(None), config)


def save(name: str, result: Any) -> None:
    text = json.dumps(result, indent=1, ensure_ascii=False)
    (RESULTS / f"{name}.json").write_text(text + "\n", encoding="utf-8")
