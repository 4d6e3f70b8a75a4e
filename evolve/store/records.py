"""What is stored. Each record is JSON, so a new field needs only a default."""

import hashlib
import json
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, computed_field

from evolve.models.protocol import Message
from evolve.prompts import Language
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FormatName, Step
from evolve.prompts.templates import Template
from evolve.sources.protocol import Cell
from evolve.store.analyses import Analysis
from evolve.store.forms import Citation, Form
from toolstore import Tool

Origin = Literal["builtin", "model", "user"]
"""Who wrote the program behind a question."""
NoteKind = Literal[
    "fact", "lesson", "principle", "procedure", "column", "view", "rule", "definition", "document"
]
Reader = Literal["", "rules", "chooser", "coder"]
"""What has read the owner's words, the weakest first: nothing yet, no model, a small one, a capable one."""
Operation = Literal["constrain", "deepen", "concretise", "reason", "complicate", "breadth"]
Stage = Literal[
    "probe",
    "elimination",
    "rules",
    "round_trip",
    "duplicate",
    "classification",
    "vote",
    "review",
    "refused",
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
    sheet_reading: int = 0
    """Which reading of a workbook's values its tools were written for."""
    language: Language = "en"
    models: list[str] = []
    settings: dict[str, Any] = {}
    """Those of its latest campaign, which `ask` goes on with."""
    own_server: bool = False
    """Whether `OPENAI_BASE_URL` was set for that campaign."""
    retriever: str = ""
    """The folder of the embedder that was trained on its questions."""
    companions: list[str] = []
    """The locations of the sources that it was explored with, whose small tables and documents it reads."""
    trained: str = ""
    """The trained model that has replaced `models` in answering."""
    advice: str = ""
    """What prompt optimisation has added to the solver's instructions."""
    templates: list[Template] = []
    updates: list[Update] = []
    calibration: tuple[float, float] = (1.0, 0.0)
    tested_under: dict[str, str] = {}
    """Digests of the rules and definitions that held when its tools and questions were last tested."""
    filed: dict[str, str] = {}
    """A digest of each note as it was last exported to plain files, or imported from them."""

    @property
    def stem(self) -> str:
        """The name under which its file was first read. Nothing for a URL."""
        return self.file_stem or ("" if "://" in self.location else Path(self.location).stem)


class CampaignRecord(Record):
    """How far a campaign has come. It is saved with each batch, and the campaign resumes from it."""

    models: list[str]
    seed: int
    goal: str = ""
    today: str = ""
    """The day on which it began, unless another was given. Its prompts keep that day when it resumes."""
    plan: list[str] = []
    """The subjects that a capable model expects this source's users to ask about."""
    batches: int = 0
    round: int = 1
    next_batch: int = 0
    """The size of the next batch. It is fixed beforehand, so that a resumed batch finds its calls cached."""
    worked_on: int = 0
    drilled: int = 0
    """How many drills its model has been asked for."""
    barren: int = 0
    """How many of the latest batches gave the solver no question."""
    trained_after: int | None = None
    """The number of batches when it last trained."""
    analysis: Analysis | None = None
    """What its model made of the source, if auto-plan asked."""
    seconds: float = 0.0


class ProbeRecord(Record):
    """The grammar's query behind the built-in tool whose name is `id`. A listed probe's is empty."""

    query: dict[str, Any]
    cost: float


class Finding(BaseModel):
    """What a probe found, from which a question was worded. A user's own question has an empty one."""

    key: str = ""
    """All wordings of one finding share it."""
    statement: str = ""
    """A built-in probe in plain but stiff words, or the sentence that was blanked."""
    exact: bool = False
    """A built-in tool found it, and `statement` says exactly what that tool computes."""
    query: dict[str, Any] | None = None
    """The grammar's query, as JSON."""
    probe: Tool | None = None
    """The program, where it is not a stored tool."""
    is_one_off: bool = False
    """Its author expects nobody to call the probe again, so it does not join the library."""
    document: str = ""


class Wording(BaseModel):
    """How a question was put, and what the round trip made of it."""

    angle: str = ""
    needs_solving: bool = False
    """The words are trusted only if the solver reaches the witness from them."""
    held_out: list[tuple[float, bool]] = []
    """The matcher's log odds before it knew this wording, and whether it was right."""


class Provenance(BaseModel):
    """Where a question was made, and the model that worked on it."""

    campaign: str = ""
    round: int = 0
    model: str = ""


class Attempt(BaseModel):
    """How the solver did on a question."""

    solved: bool
    first_try: bool = False
    first_claim: bool | None = None
    """Whether the first answer that the solver was sure of was right."""


class Question(Record):
    """One wording of a finding, or a user's question, with what became of it."""

    text: str
    status: Literal["open", "rejected", "kept", "wording"] = "open"
    """`open`: it waits for the solver. `wording`: it is another way to put a question that the solver got."""
    stage: Stage | None = None
    """The stage that rejected it."""
    reason: str = ""
    origin: Origin
    parent: str = ""
    operation: Operation | None = None
    depth: int = 0

    witness: list[list[Cell]] | None = None
    """What its probe found. None marks a question whose answer rests on votes alone."""
    tool: str = ""
    arguments: dict[str, Any] = {}
    rows: list[list[Cell]] = []
    answer: str = ""
    procedure: str = ""

    finding: Finding = Finding()
    wording: Wording = Wording()
    provenance: Provenance = Provenance()
    attempt: Attempt | None = None
    """None until the solver has worked on it."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def solved(self) -> bool:
        return self.attempt is not None and self.attempt.solved

    def reject(self, stage: Stage, reason: str) -> "Question":
        self.status, self.stage, self.reason = "rejected", stage, reason
        return self


class Failure(StrEnum):
    """The ways in which a step of a search fails."""

    ERROR = "error"
    EMPTY = "empty"
    CONSTANT = "constant"
    DOUBTED = "doubted"
    UNKNOWN_TOOL = "unknown_tool"
    UNPARSED = "unparsed"
    CUT = "cut"
    NO_RESULT = "no_result"
    NO_SPAN = "no_span"
    UNSUPPORTED = "unsupported"
    GAVE_UP = "gave_up"
    OUTVOTED = "outvoted"
    UNFINISHED = "unfinished"
    OVERRULED = "overruled"


class Node(BaseModel):
    """One step of a search: the model's reply, and what came of it."""

    parent: int | None
    hint: str = ""
    """What the model was told just before this step, such as its failed siblings and lessons."""
    reply: str
    step: Step | None = None
    observation: str = ""
    verdict: Literal["success", "failure"] | None = None
    """Only leaves have one."""
    failure: Failure | None = None
    cause: str = ""
    """The failure in words, as the model is told of it."""

    def fail(self, failure: Failure, cause: str) -> None:
        self.failure, self.cause = failure, cause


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
    outdated: str = ""
    """The digest of its answer, while the rules give another. It is not exported meanwhile."""

    def path(self, leaf: int | None) -> list[Node]:
        return [] if leaf is None else [*self.path(self.nodes[leaf].parent), self.nodes[leaf]]

    def conversation(self, path: list[Node]) -> list[Message]:
        """The prompt and the steps of one path, each after its hint and before what it led to."""
        turns = list(self.prompt)
        for node in path:
            if node.hint:
                turns[-1] = Message(turns[-1].role, f"{turns[-1].content}\n{node.hint}")
            turns.append(Message("assistant", node.reply))
            if node.observation:
                turns.append(Message("user", FORMATS[self.format].observation.format(node.observation)))
        return turns


class Note(Record):
    """Something that is known of a source in words, and that a model may be told."""

    kind: NoteKind
    text: str
    title: str = ""
    author: str
    """`survey`, `user`, or a model's name."""
    tried: int = 0
    helped: int = 0
    dropped: bool = False

    form: Form | None = None
    """How it runs. Columns, views, rules and definitions have one."""
    status: Literal["holds", "proposed", "refused"] = "holds"
    """What only the data suggests is `proposed`, and changes nothing until the owner accepts it."""
    citation: Citation | None = None
    evidence: str = ""
    """What checking it showed, such as the cells that it changes, or a proposal's two figures."""

    read_by: Reader = ""
    """Of an owner's note or a document, and of each note that was made from one."""
    digest: str = ""
    """Of an owner's note or a document, as it was read."""
    holder: str = ""
    """For a document, the source that holds it."""
