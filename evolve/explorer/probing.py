"""The model's own probes: it writes one, reads the finding, and chooses what to look at next."""

import re
from collections.abc import Sequence

from evolve.briefing import Briefing
from evolve.explorer.foci import Focus, examples_of
from evolve.explorer.seeds import MOST_ROWS
from evolve.models.gateway import Gateway
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Role, Task, complete
from evolve.notebook import note_of
from evolve.prompts.code_blocks import tool_code
from evolve.store.records import Note, Question, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import ProgramError, read_program
from evolve.tools.results import preview
from evolve.workbench import Workbench

PROBES_PER_FOCUS = 2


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

    def explore(self, focus: Focus, sample: int) -> Task[list[Question]]:
        prompts = self._bench.catalog.prompts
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
        prompts = self._bench.catalog.prompts
        return Message(
            "system",
            prompts.text("explorer.explore.system", briefing=briefing, guided=guided, api=self._briefing.api),
        )

    def write(self, role: Role, turns: Sequence[Message], sample: int) -> Task[tuple[str, Question]]:
        """The reply, and a draft of what the model meant to ask, which is rejected if the code fails."""
        bench = self._bench
        lead, note_lead = (
            bench.catalog.prompts["explorer.explore.lead"],
            bench.catalog.prompts["explorer.explore.note_lead"],
        )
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
                    bench.catalog.prompts[
                        "solver.say.unparsed" if reply.finish == "stop" else "solver.say.cut"
                    ]
                )
            # A probe's values are made up, so their letter case is only a guess.
            spelt = re.sub(
                r"(?<== ')[^'\n]+(?=')", lambda value: bench.catalog.values.as_stored(value[0]), code[1]
            )
            draft.probe, draft.arguments = self._maker.draft(
                read_program(spelt), model, meant if bench.catalog.is_text else None
            )
            if len(rows := bench.runner.call(draft.probe, draft.arguments).rows) > MOST_ROWS:
                raise ProgramError(f"it gives more than {MOST_ROWS} rows")
            if rows == [[0]]:
                raise ProgramError("it counts nothing")
        except ProgramError as error:
            draft.probe = None
            return reply.text, draft.reject("probe", str(error))
        draft.witness, draft.finding = rows, key_of(bench.name, draft.probe.code)
        return reply.text, draft

    def _note_meaning(self, system: Message, column: str, voter: int) -> Task[None]:
        say = self._bench.catalog.prompts.text
        spelt = self._bench.catalog.in_sql(column)
        asked = say("explorer.explore.meaning", column=spelt, values=examples_of(self._bench, column))
        lead = say("explorer.explore.meaning_lead", column=spelt)
        reply = yield from complete(
            Call("note", (system, Message("user", asked)), lead, stop=(".", "。", "\n"), voter=voter)
        )
        if reply.finish == "stop" and len(reply.text) > len(lead) + 3:
            text = reply.text.removeprefix(self._bench.catalog.prompts["explorer.explore.note_lead"]) + "."
            self.notes.append(
                note_of(self._bench.name, "fact", text, self._gateway.model(voter).name, title=column)
            )


def _lines_after(lead: str, text: str) -> list[str]:
    return re.findall(rf"(?m)^\W*{re.escape(lead.strip())}\**[ \t]*(\S.*?)\s*$", text)
