"""The model's own probes: it writes one, reads the finding, and chooses what to look at next."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evolve.briefing import Briefing
from evolve.explorer.seeds import MOST_ROWS
from evolve.linking.words import spoken
from evolve.models.gateway import Gateway
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Role, Task, complete
from evolve.notebook import note_of
from evolve.prompts.code_blocks import tool_code
from evolve.results import preview
from evolve.store.records import Note, Question, key_of
from evolve.toolmaking.maker import ToolMaker
from evolve.toolmaking.programs import ProgramError, read_program
from evolve.workbench import Workbench

PROBES_PER_FOCUS = 2


@dataclass(frozen=True)
class Focus:
    text: str
    column: str = ""


class Prober:
    def __init__(
        self, bench: Workbench, gateway: Gateway, briefing: Briefing, maker: ToolMaker, goal: str
    ) -> None:
        self._bench = bench
        self._gateway = gateway
        self._briefing = briefing
        self._maker = maker
        self._goal = goal
        self.notes: list[Note] = []

    def foci(self, history: Sequence[Question], chance: random.Random) -> Iterator[Focus]:
        """In turn: an untouched column, a failure, a join, an untouched column, odd values."""
        bench, say = self._bench, self._bench.prompts.text
        while bench.is_text:
            yield Focus(say("explorer.focus.document", title=chance.choice(bench.survey.documents).title))
        while bench.survey.functions:
            yield Focus(say("explorer.focus.function", name=chance.choice(bench.survey.functions).name))
        tools = (
            bench.tools.get(question.tool)
            for question in history
            if question.status == "kept" and question.tool
        )
        touched = Counter(name for tool in tools if tool for name in tool.reads)
        names = [
            name for name, column in bench.columns.items() if column.role not in ("key", "constant", "code")
        ]
        names = names or list(bench.columns)
        pull = (
            bench.embed([spoken(name) for name in names]) @ bench.embed([self._goal])[0]
            if self._goal
            else [0] * len(names)
        )
        ranks = {
            name: touched[name] + chance.random() - 20 * near for name, near in zip(names, pull, strict=True)
        }
        failures = [
            question.text for question in history if question.status == "kept" and not question.solved
        ]
        joins = [join for join in bench.survey.joins if join.table != join.target_table]
        for turn in range(chance.randrange(5), 10**9):
            name = min(ranks, key=lambda each: ranks[each])
            column = bench.columns[name]
            if turn % 5 == 1 and failures:
                yield Focus(say("explorer.focus.failure", question=chance.choice(failures)))
            elif turn % 5 == 2 and joins:
                join = min(
                    joins, key=lambda j: min(touched[j.table], touched[j.target_table]) + chance.random()
                )
                touched.update((join.table, join.target_table))
                yield Focus(say("explorer.focus.join", table=join.table, other=join.target_table))
            elif turn % 5 == 4 and column.role == "measure":
                ranks[name] += 1
                yield Focus(
                    say(
                        "explorer.focus.odd",
                        column=bench.in_sql(name),
                        low=column.low,
                        high=column.high,
                        nulls=column.nulls,
                    )
                )
            else:
                ranks[name] += 1
                asked = say(
                    "explorer.focus.untouched", column=bench.in_sql(name), values=self._examples(name)
                )
                yield Focus(asked, name)

    def explore(self, focus: Focus, sample: int) -> Task[list[Question]]:
        prompts = self._bench.prompts
        procedure = self._briefing.notebook.procedure(f"{self._goal} {focus.text}")
        asked = prompts.text("explorer.explore.user", goal=self._goal, procedure=procedure, focus=focus.text)
        turns = [self.system(focus.text, sample), Message("user", asked)]
        drafts = []
        for _ in range(PROBES_PER_FOCUS):
            reply, draft = yield from self.write("explore", turns, sample)
            drafts.append(draft)
            seen = preview(draft.witness, 3, 200) if draft.witness else draft.reason
            following = prompts.text("explorer.explore.next", observation=seen, found=bool(draft.witness))
            turns += [Message("assistant", reply), Message("user", following)]
        # A guided reply has no room for a note, so one is asked for.
        if self._briefing.is_guided(sample) and focus.column:
            yield from self._note_meaning(turns[0], focus.column, sample)
        return drafts

    def system(self, subject: str, voter: int) -> Message:
        guided = self._briefing.is_guided(voter)
        briefing = self._briefing.text(subject, guided)
        prompts = self._bench.prompts
        return Message(
            "system",
            prompts.text("explorer.explore.system", briefing=briefing, guided=guided, api=self._briefing.api),
        )

    def write(self, role: Role, turns: Sequence[Message], sample: int) -> Task[tuple[str, Question]]:
        """The reply, and a draft of what the model meant to ask, which is rejected if the code fails."""
        bench = self._bench
        lead, note_lead = bench.prompts["explorer.explore.lead"], bench.prompts["explorer.explore.note_lead"]
        if self._briefing.is_guided(sample):
            call = self._briefing.sql_call(role, turns, sample, sample, lead)
        else:
            call = Call(role, tuple(turns), sample=sample, voter=sample)
        reply = yield from complete(call)
        model = self._gateway.model(sample).name
        for text in _lines_after(note_lead, reply.text) if len(turns) > 2 else []:
            self.notes.append(note_of(bench.name, "fact", text, model))
        meant = next(iter(_lines_after(lead, reply.text)), "")
        draft = Question(
            id="", source=bench.name, text=meant, origin="model", finding=key_of(bench.name, reply.text)
        )
        try:
            if reply.finish != "stop" or (code := tool_code(reply.text)) is None:
                raise ProgramError(
                    bench.prompts["solver.say.unparsed" if reply.finish == "stop" else "solver.say.cut"]
                )
            # A probe's values are made up, so their letter case is only a guess.
            spelt = re.sub(r"(?<== ')[^'\n]+(?=')", lambda value: bench.values.as_stored(value[0]), code[1])
            draft.probe, draft.arguments = self._maker.draft(
                read_program(spelt), model, meant if bench.is_text else None
            )
            if len(rows := bench.call(draft.probe, draft.arguments).rows) > MOST_ROWS:
                raise ProgramError(f"it gives more than {MOST_ROWS} rows")
            if rows == [[0]]:
                raise ProgramError("it counts nothing")
        except ProgramError as error:
            draft.probe = None
            return reply.text, draft.reject("probe", str(error))
        draft.witness, draft.finding = rows, key_of(bench.name, draft.probe.code)
        return reply.text, draft

    def _note_meaning(self, system: Message, column: str, voter: int) -> Task[None]:
        say = self._bench.prompts.text
        spelt = self._bench.in_sql(column)
        asked = say("explorer.explore.meaning", column=spelt, values=self._examples(column))
        lead = say("explorer.explore.meaning_lead", column=spelt)
        reply = yield from complete(
            Call("note", (system, Message("user", asked)), lead, stop=(".", "。", "\n"), voter=voter)
        )
        if reply.finish == "stop" and len(reply.text) > len(lead) + 3:
            text = reply.text.removeprefix(self._bench.prompts["explorer.explore.note_lead"]) + "."
            self.notes.append(
                note_of(self._bench.name, "fact", text, self._gateway.model(voter).name, title=column)
            )

    def _examples(self, column: str) -> str:
        return preview([self._bench.columns[column].examples[:3]], characters=100).strip("[]")


def _lines_after(lead: str, text: str) -> list[str]:
    return re.findall(rf"(?m)^\W*{re.escape(lead.strip())}\**[ \t]*(\S.*?)\s*$", text)
