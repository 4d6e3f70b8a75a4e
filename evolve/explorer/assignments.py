"""Words what a capable model is asked to do next: to plan, to cover its plan, or to evolve questions."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence

from evolve.environment import Environment
from evolve.explorer.agent import Assignment, Evolving
from evolve.explorer.history import History
from evolve.notebook import Notebook
from evolve.store.records import CampaignRecord
from evolve.tools.programs import signature
from toolstore import Tool

PROBES_PER_CALL = 20
_TOOLS_LISTED, _GAPS_NAMED, _UNSETTLED_SHOWN = 50, 12, 4
_TEXT_SHOWN = 8_000


class Assignments:
    """Those of one batch. What they say depends only on the seed and on what is committed."""

    def __init__(
        self, env: Environment, campaign: CampaignRecord, history: History, tools: Mapping[str, Tool],
        chance: random.Random,
    ) -> None:  # fmt: skip
        self._catalog, self._campaign, self._history, self._chance = env.catalog, campaign, history, chance
        self._tools = tools
        self._procedures = Notebook(env.catalog, env.store).procedures()
        kept = dict.fromkeys(each.tool for each in history.having("kept"))
        self._own = [tools[name] for name in kept if name in tools and tools[name].origin != "builtin"]

    def planning(self) -> Assignment:
        return Assignment(self._text("plan", self._own, passage=self._passage()))

    def covering(self, wanted: int) -> Iterator[Assignment]:
        """The plan's subjects are dealt out among the calls. Each call gets other gaps and angles."""
        counts, plan, chance = _split(wanted), self._campaign.plan, self._chance
        read = {name for tool in self._own for name in tool.reads}
        gaps = [
            name for name, column in self._catalog.columns.items() if name not in read and column.distinct > 1
        ]
        unsettled = [each.text for each in self._history.having("rejected") if each.is_unsettled]
        for place, count in enumerate(counts):
            first = (place + self._campaign.batches) % min(len(counts), len(plan))
            subjects = plan[first :: len(counts)]
            near = sorted(self._own, key=lambda tool: any(each.startswith(tool.group) for each in subjects))
            text = self._text(
                "cover",
                near,
                count=count,
                subjects=subjects,
                computes=not self._catalog.kind.documents or bool(self._catalog.kind.tables),
                gaps=chance.sample(gaps, min(len(gaps), _GAPS_NAMED)) if self._own or place else [],
                unsettled=[] if place else unsettled[-_UNSETTLED_SHOWN:],
                angles=chance.sample(self._catalog.prompts["explorer.angles"], 3),
                passage=self._passage(),
            )
            yield Assignment(text, count)

    def evolving(self, parents: Sequence[Evolving]) -> Iterator[Assignment]:
        start, prompts = 0, self._catalog.prompts
        for count in _split(len(parents)):
            chosen, start = tuple(parents[start : start + count]), start + count
            tools = [self._tools[each.parent.tool] for each in chosen]
            shown = [
                (each.parent.text, tool.name, prompts[f"explorer.operations.{each.operation}"], tool.group)
                for each, tool in zip(chosen, tools, strict=True)
            ]
            yield Assignment(self._text("evolve", [*self._own, *tools], parents=shown), count, chosen)

    def _text(self, job: str, tools: Iterable[Tool], **variables: object) -> str:
        """Where there are too many tools to list, the last ones stay."""
        say, listed = self._catalog.prompts.text, {tool.name: tool for tool in reversed(list(tools))}
        context = say(
            "explorer.agent.context",
            goal=self._campaign.goal,
            procedures=self._procedures,
            tools=[(tool, signature(tool.parameters)) for tool in listed.values()][:_TOOLS_LISTED][::-1],
        )
        return f"{context}\n\n{say(f'explorer.agent.{job}', **variables)}".strip()

    def _passage(self) -> str:
        """Of a source of prose: its documents if they are short, and else a stretch of some of them."""
        documents, room, parts = list(self._catalog.kind.documents), _TEXT_SHOWN, []
        self._chance.shuffle(documents)
        while documents and room > 0:
            document = documents.pop()
            text = str(self._catalog.source.answer("read", [document.name], {}).value)
            start = self._chance.randrange(max(1, len(text) - _TEXT_SHOWN))
            parts.append(f"[{document.name}]\n{text[start : start + room]}")
            room -= len(text)
        return "\n\n".join(parts)


def _split(total: int) -> list[int]:
    """The fewest calls that ask for so many questions, evenly."""
    calls = -(-total // PROBES_PER_CALL)
    return [(total + place) // calls for place in range(calls)]
