"""Writes samples to a file, a validation file and a data card: all of them whole, or none."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Protocol, TextIO, get_args

from evolve.errors import InputError
from evolve.files import home_expanded, is_stream, read_text, replacing
from evolve.prompts.steps import FormatName
from evolve.store.ratings import SCORES
from evolve.training import mixtral, samples
from evolve.training.layouts import LAYOUTS, Layout, Row
from evolve.training.pairs import pairs
from evolve.training.samples import Sample
from evolve.training.spread import TRAITS, Entry, balanced, spread, traits_of
from evolve.training.trees import CORRECTION, DEMONSTRATION, Tree, is_held_out
from toolstore import Tool

ExportFormat = Literal[
    "messages",
    "sft",
    "openai",
    "mistral",
    "mixtral",
    "sharegpt",
    "toolbench",
    "dpo",
    "openai-dpo",
    "kto",
    "retriever",
]
ORIGINS = ("builtin", "model", "user", DEMONSTRATION, CORRECTION)
_DATASETS = "dataset_info.json"


class NothingToExportError(InputError):
    pass


@dataclass(frozen=True)
class Selection:
    format: str = "messages"
    outcome: str = "success"
    source: str | None = None
    rounds: list[int] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)
    min_score: float = 0.0
    min_rating: int | None = None
    validation: float = 0.0
    max_tokens: int | None = None
    demonstrations: int = 0
    agent_formats: list[FormatName] = field(default_factory=list)
    templates: list[str] = field(default_factory=list)
    seed: int = 0
    demonstration_share: float = 0.5
    """The most of a source's trajectories that may be demonstrations, where it has any searches."""
    balance: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for what, given, known in (
            ("format", [self.format], get_args(ExportFormat)),
            ("outcome", [self.outcome], ("success", "failure", "all")),
            ("origin", self.origins, ORIGINS),
            ("trait to balance by", self.balance, TRAITS),
            ("agent format", self.agent_formats, get_args(FormatName)),
        ):
            if wrong := [name for name in given if name not in known]:
                raise InputError(f"The {what} must be one of {', '.join(known)}, and not {wrong[0]}.")
        if self.outcome != "success" and self.format != "messages":
            raise InputError(
                "Only the format messages can mark a failure. To learn from them, use dpo or kto."
            )
        if self.format == "toolbench" and set(self.agent_formats) - {"toolllama"}:
            raise InputError("The format toolbench takes only the agent format toolllama.")
        if not (0 <= self.validation < 1 and 0 <= self.min_score <= 1):
            raise InputError("The validation share and the least score must lie between 0 and 1.")
        if not 0 < self.demonstration_share <= 1:
            raise InputError("The share of demonstrations must be more than 0, and at most 1.")
        if self.min_rating not in (None, *SCORES):
            raise InputError(f"The least rating must be a whole number from {SCORES[0]} to {SCORES[-1]}.")
        if self.min_rating and self.demonstrations:
            raise InputError("Nobody has rated a demonstration, so --min-rating would leave them all out.")
        if self.demonstrations < 0 or (self.max_tokens is not None and self.max_tokens < 1):
            raise InputError("The numbers of demonstrations and of tokens must be positive.")

    @property
    def forms(self) -> list[FormatName]:
        """Empty for the format that each search was made in."""
        usual = LAYOUTS[self.format].form if self.format in LAYOUTS else None
        return self.agent_formats or ([usual] if usual else [])

    @property
    def contrasts(self) -> bool:
        return self.format in LAYOUTS and LAYOUTS[self.format].takes != "paths"

    def takes(self, tree: Tree) -> bool:
        in_round = (
            not self.rounds or tree.origin == DEMONSTRATION or tree.question.provenance.round in self.rounds
        )
        rated = (tree.rating or 0) >= (self.min_rating or 0)
        return (
            in_round
            and rated
            and (not self.origins or tree.origin in self.origins)
            and self.scores(tree.tool)
        )

    def demonstrations_beside(self, searched: int) -> int:
        """How many may be added to this many trajectories of real searches."""
        share = self.demonstration_share
        most = int(searched * share / (1 - share) + 1e-9) if searched and share < 1 else self.demonstrations
        return min(self.demonstrations, most)

    def scores(self, tool: Tool | None) -> bool:
        return (tool.score() if tool else 0) >= self.min_score


def files_of(out: str | Path, selection: Selection) -> dict[str, Path]:
    """A pipe has nothing beside it."""
    path = home_expanded(out)
    if is_stream(path):
        if selection.validation:
            raise InputError("A validation split is a second file, so --out must name a file.")
        return {"train": path}
    files = {"train": path, "card": path.with_name(f"{path.name}.card.json")}
    if selection.validation:
        files["validation"] = path.with_name(f"{path.stem}.validation{path.suffix}")
    if selection.format == "sharegpt":
        if path.name == _DATASETS:
            raise InputError(f"{_DATASETS} is written beside the export. Choose another name.")
        files["datasets"] = path.with_name(_DATASETS)
    return files


class _Split:
    def __init__(self, file: TextIO, as_list: bool) -> None:
        self._file, self._as_list = file, as_list
        self._digest = hashlib.sha256()
        self._families: set[str] = set()
        self.rows = 0

    def add(self, rows: list[Row], family: str) -> None:
        self._families.add(family)
        for line in (json.dumps(row, ensure_ascii=False) for row in rows):
            self._write(f"{',' if self.rows else '['}{line}\n" if self._as_list else f"{line}\n")
            self.rows += 1

    def end(self) -> dict[str, Any]:
        if self._as_list:
            self._write("]\n" if self.rows else "[]\n")
        self._file.flush()
        return {"rows": self.rows, "families": len(self._families), "sha256": self._digest.hexdigest()}

    def _write(self, text: str) -> None:
        self._file.write(text)
        self._digest.update(text.encode())


class Material(Protocol):
    """What one source has to export."""

    def searches(self, left_out: Counter[str]) -> Iterable[list[Tree]]:
        """Those of each question together."""

    def demonstrations(self, count: int) -> Iterable[list[Tree]]: ...

    def rival(self, tree: Tree) -> Tool | None:
        """The tool that retrieval confuses with a question's own."""


def export(out: str | Path, sources: Iterable[Material], selection: Selection) -> dict[str, Any]:
    """Gives the data card."""
    files, left_out = files_of(out, selection), Counter[str]()
    lineage, traits = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
    found: Iterable[Entry] = (entry for each in sources for entry in _entries(each, selection, left_out))
    if selection.balance:
        found = balanced(found, selection.balance, selection.seed, left_out)
    with ExitStack() as stack:
        opened = {name: stack.enter_context(replacing(path)) for name, path in files.items()}
        names = [name for name in ("train", "validation") if name in files]
        splits = {name: _Split(opened[name], selection.format == "toolbench") for name in names}
        for entry in found:
            splits[names[is_held_out(entry.family, selection.validation)]].add(entry.rows, entry.family)
            for counts, values in ((lineage, entry.lineage), (traits, entry.traits)):
                for name, value in values.items():
                    counts[name][value] += 1
        if not lineage:
            raise NothingToExportError(_why_nothing(selection, left_out))
        card = {
            "evolve": version("evolve-tools"),
            "selection": asdict(selection),
            "trajectories": lineage["source"].total(),
            "files": {name: {"name": files[name].name, **split.end()} for name, split in splits.items()},
            "left_out": dict(left_out),
            "lineage": {name: dict(sorted(each.items())) for name, each in lineage.items()},
            "spread": spread(traits),
        }
        if "card" in files:
            print(json.dumps(card, indent=1, ensure_ascii=False), file=opened["card"], flush=True)
        if "datasets" in files:
            listed = _datasets(files["datasets"], [files[name] for name in names])
            print(json.dumps(listed, indent=1, ensure_ascii=False), file=opened["datasets"], flush=True)
    return card


def _entries(source: Material, selection: Selection, left_out: Counter[str]) -> Iterator[Entry]:
    searched = 0
    for trees in source.searches(left_out):
        for entry in _laid_out(source, trees, selection, left_out):
            searched += 1
            yield entry
    if selection.demonstrations and DEMONSTRATION in (selection.origins or [DEMONSTRATION]):
        if (count := selection.demonstrations_beside(searched)) < selection.demonstrations:
            left_out["demonstrations"] += selection.demonstrations - count
        for trees in source.demonstrations(count):
            yield from _laid_out(source, trees, selection, left_out)


def _laid_out(
    source: Material, trees: list[Tree], selection: Selection, left_out: Counter[str]
) -> Iterator[Entry]:
    """The samples of one question. A row that two of its paths share is written once."""
    if selection.format == "retriever":
        yield from _triplet(source, trees[0])
        return
    layout, written = LAYOUTS[selection.format], list[Row]()
    limit = selection.max_tokens or layout.max_tokens
    for sample in _samples(trees, layout, selection.outcome):
        sides = [sample.turns(last) for last in (None, sample.rejected)[: 1 + bool(sample.rejected)]]
        functions = sample.tree.trajectory.functions
        if limit and not all(mixtral.fits(turns, functions, limit) for turns in sides):
            left_out["too_long"] += 1
        elif selection.format == "mixtral" and mixtral.CONTROL.search(f"{sides} {functions}"):
            left_out["control_text"] += 1
        else:
            written += (rows := [row for row in layout.rows(sample) if row not in written])
            yield Entry(rows, sample.tree.family, _lineage(sample.tree), traits_of(sample))


def _samples(trees: list[Tree], layout: Layout, outcome: str) -> Iterator[Sample]:
    if layout.takes == "paths":
        return samples.paths(trees, outcome)
    return pairs(trees) if layout.takes == "pairs" else samples.labelled(trees)


def _triplet(source: Material, tree: Tree) -> Iterator[Entry]:
    if tree.tool and tree.answer and not tree.overruled and (other := source.rival(tree)):
        row = {"anchor": tree.question.text, "positive": tree.tool.description, "negative": other.description}
        yield Entry([row], tree.family, _lineage(tree), traits_of(Sample(tree, [])))


def _lineage(tree: Tree) -> dict[str, str]:
    lineage = {
        "source": tree.trajectory.source,
        "origin": tree.origin,
        "agent_format": tree.trajectory.format,
        "template": tree.template,
        "model": tree.trajectory.model,
        "campaign": tree.question.provenance.campaign,
        "round": str(tree.question.provenance.round or ""),
        "rating": str(tree.rating or ""),
    }
    return {name: value for name, value in lineage.items() if value}


def _why_nothing(selection: Selection, left_out: Counter[str]) -> str:
    if left_out:
        return f"Every row was left out: {', '.join(f'{n:,} as {why}' for why, n in left_out.items())}."
    if selection.min_rating:
        return f"No such trajectory has an answer that was rated {selection.min_rating} or more."
    what = "pairs of a success and a failure" if "dpo" in selection.format else "trajectories"
    return f"The store has no such {what} yet. Run `evolve explore` with a model, or add --demonstrations."


def _datasets(index: Path, files: list[Path]) -> dict[str, Any]:
    """LLaMA-Factory's list of a folder's data sets. Those that it has already stay."""
    try:
        listed = dict(json.loads(read_text(index))) if index.exists() else {}
    except (ValueError, TypeError):
        raise InputError(f"{index} is not a JSON object, so the export cannot be added to it.") from None
    columns = {"messages": "conversations", "system": "system", "tools": "tools"}
    return listed | {
        f.stem: {"file_name": f.name, "formatting": "sharegpt", "columns": columns} for f in files
    }
