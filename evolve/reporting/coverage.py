"""Which parts of a source the kept questions ask about, and which only tools read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evolve.reporting.tallies import QuestionTally
from evolve.sources.protocol import Survey
from toolstore import Tool


@dataclass(frozen=True)
class Part:
    name: str
    questions: int
    tools: int = 0


@dataclass(frozen=True)
class Area:
    """A table with its columns, or all the documents."""

    name: str
    unit: str
    parts: list[Part]

    @property
    def asked(self) -> int:
        return sum(part.questions > 0 for part in self.parts)

    @property
    def read(self) -> int:
        return sum(part.questions + part.tools > 0 for part in self.parts)


def coverage(survey: Survey | None, tools: Sequence[Tool], questions: QuestionTally) -> list[Area]:
    """Without a survey, only what the store names is known."""
    uses, read, asked = Counter(questions.tools_used), Counter[str](), Counter[str]()
    for tool in tools:
        read.update(tool.reads)
        asked.update(dict.fromkeys(tool.reads, uses[tool.name]))
    tables: dict[str, list[str]] = {}
    if survey:
        tables = {t.name: [column.name for column in t.columns] for t in survey.tables if not t.lender}
    else:
        for table, _, column in (name.rpartition(".") for name in sorted(read) if "." in name):
            tables.setdefault(table, []).append(column)
    areas = [
        Area(
            table, "column", [Part(name, asked[f"{table}.{name}"], read[f"{table}.{name}"]) for name in names]
        )
        for table, names in tables.items()
    ]
    documents = [document.name for document in survey.documents] if survey else sorted(questions.documents)
    if documents:
        areas.insert(0, Area("Documents", "document", [Part(n, questions.documents[n]) for n in documents]))
    return areas
