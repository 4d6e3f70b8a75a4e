"""What is stored. Each record is JSON, so a new field needs only a default."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from evolve.models.protocol import Message
from evolve.prompts import Language
from evolve.prompts.steps import FormatName, Step
from evolve.prompts.templates import Template
from evolve.sources.protocol import Cell
from toolstore import Tool

Operation = Literal["constrain", "deepen", "concretise", "reason", "complicate", "breadth"]
Stage = Literal[
    "probe", "elimination", "rules", "round_trip", "duplicate", "classification", "vote", "review"
]


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


class Record(BaseModel):
    id: str
    source: str


class Update(BaseModel):
    """A model, a retriever or a prompt that was made, and how it did against the one in use."""

    part: Literal["model", "retriever", "prompt"]
    made: str
    """A model's name, a retriever's folder or a prompt's text."""
    held_out: int
    before: float
    after: float
    adopted: bool
    campaign: str = ""
    round: int = 0


class HiddenTable(BaseModel):
    """A table in which `hidden_columns` hides something. Its layout shows a copy under another name."""

    name: str
    layout: str
    """A digest of the names of all its columns."""
    columns: list[str]
    """The hidden ones."""


class SourceRecord(Record):
    """One source of a store: where it is, what is hidden in it, and what its campaigns have settled on."""

    location: str
    store: str = ""
    """The store's own path when this was saved, from which the paths here are followed if it moves."""
    server: str = ""
    """What a server last said that its database is, by which another address of it is known."""
    hidden: list[str] | None = None
    """Every column that was hidden when it was last opened. None if it has not been checked yet."""
    sensitive: dict[str, str] = {}
    """Those of them that are hidden by default, each with its reason."""
    hidden_in_store: list[str] | None = None
    """The `hidden_columns` of all the store's sources at that time."""
    hidden_tables: list[HiddenTable] = []
    exposed: dict[str, list[str]] = {}
    """By column, the values that reached the store before it was hidden. They are masked in what is read."""
    file_stem: str = ""
    """Its file's name before it was renamed, less the suffix. A CSV file's table keeps that name."""
    language: Language = "en"
    models: list[str] = []
    settings: dict[str, Any] = {}
    """Those of its latest campaign, which `ask` goes on with."""
    own_server: bool = False
    """Whether `OPENAI_BASE_URL` was set for that campaign."""
    retriever: str = ""
    """The folder of the embedder that was trained on its questions."""
    companions: list[str] = []
    """The locations of the sources that it was explored with, whose small tables it can join."""
    trained: str = ""
    """The trained model that has replaced `models` in answering."""
    advice: str = ""
    """What prompt optimisation has added to the solver's instructions."""
    templates: list[Template] = []
    updates: list[Update] = []
    calibration: tuple[float, float] = (1.0, 0.0)

    @property
    def stem(self) -> str:
        """The name under which its file was first read. Nothing for a URL."""
        return self.file_stem or ("" if "://" in self.location else Path(self.location).stem)


class CampaignRecord(Record):
    models: list[str]
    seed: int
    goal: str = ""
    waves: int = 0
    round: int = 1
    next_wave: int = 0
    """Its size is fixed before it starts, so that a resumed wave repeats its calls and finds them cached."""
    worked_on: int = 0
    barren: int = 0
    """The latest waves that solved nothing."""
    trained_after: int | None = None
    """The number of waves when it last trained."""
    seconds: float = 0.0


class ProbeRecord(Record):
    """The grammar's query behind the built-in tool whose name is `id`. A listed probe's is empty."""

    query: dict[str, Any]
    cost: float


class Question(Record):
    text: str
    status: Literal["open", "rejected", "kept", "wording"] = "open"
    """`wording`: it passed the filters, as another way to put a question that the solver was given."""
    stage: Stage | None = None
    reason: str = ""
    origin: Literal["builtin", "model", "user"]
    """Who wrote the program behind it."""
    finding: str = ""
    """Shared by all wordings of one finding."""
    model: str = ""
    campaign: str = ""
    round: int = 0
    angle: str = ""
    parent: str = ""
    operation: Operation | None = None
    depth: int = 0
    procedure: str = ""

    reading: str = ""
    probe: Tool | None = None
    query: dict[str, Any] | None = None
    arguments: dict[str, Any] = {}
    witness: list[list[Cell]] | None = None
    """None marks a question whose answer rests on votes alone."""

    rows: list[list[Cell]] = []
    answer: str = ""
    tool: str = ""
    needs_solving: bool = False
    """Its wording is trusted only if the solver reaches its witness."""
    attempted: bool = False
    solved: bool = False
    first_try: bool = False
    first_claim: bool | None = None
    """Whether the first answer that the solver was sure of was right."""
    held_out: list[tuple[float, bool]] = []
    """The matcher's log odds before it knew this wording, and whether it was right."""

    def reject(self, stage: Stage, reason: str) -> "Question":
        self.status, self.stage, self.reason = "rejected", stage, reason
        return self


class Node(BaseModel):
    parent: int | None
    hint: str = ""
    """Shown for this step alone: failed siblings and lessons."""
    reply: str
    step: Step | None = None
    observation: str = ""
    verdict: Literal["success", "failure"] | None = None
    """Only leaves have one."""
    cause: str = ""


class Trajectory(Record):
    """A whole search. Each leaf ends one success or one failure."""

    question: str
    model: str
    format: FormatName
    prompt: list[Message]
    functions: str = ""
    plan: str = ""
    procedure: str = ""
    nodes: list[Node] = []
    tokens: int = 0
    outage: bool = False
    """Its source failed under it, so it is never exported."""

    def path(self, leaf: int | None) -> list[Node]:
        return [] if leaf is None else [*self.path(self.nodes[leaf].parent), self.nodes[leaf]]


class Note(Record):
    kind: Literal["fact", "lesson", "principle", "procedure"]
    text: str
    title: str = ""
    author: str
    """`survey`, `user`, or a model's name."""
    tried: int = 0
    helped: int = 0
    dropped: bool = False
