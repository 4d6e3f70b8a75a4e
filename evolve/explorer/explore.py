"""The model's own probes: it writes one, reads what that finds, and chooses what to look at next."""

import re
from collections.abc import Sequence

from evolve.explorer.draft import Draft
from evolve.explorer.topics import Topic
from evolve.grammar.shapes import MOST_ROWS
from evolve.models.protocol import Message, Reply
from evolve.models.tasks import Role, Task, complete
from evolve.notebook import note_of
from evolve.prompts.code_blocks import tool_code
from evolve.solver.policies.policy import Policy
from evolve.store.records import Finding, Note, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import ProgramError, read_program
from evolve.tools.results import preview

PROBES_PER_TOPIC = 2


class Explorer:
    """One model, as it writes probes for one unit of work."""

    def __init__(self, policy: Policy, maker: ToolMaker, model: str, sample: int, notes: list[Note]) -> None:
        """What the model notes about the source is added to `notes`."""
        self.policy = policy
        self.catalog = maker.runner.catalog
        self.maker = maker
        self._model, self._sample, self._notes = model, sample, notes

    def explore(self, topic: Topic, goal: str) -> Task[list[Draft]]:
        say, drafts = self.catalog.prompts.text, []
        procedure = self.policy.materials.notebook.procedure(f"{goal} {topic.text}")
        asked = say("explorer.explore.user", goal=goal, procedure=procedure, topic=topic.text)
        asked = "\n".join(filter(None, [self.policy.dates(goal), asked]))
        turns = [self.policy.explorer_system(topic.text), Message("user", asked)]
        for _ in range(PROBES_PER_TOPIC):
            reply, draft = yield from self.probe("explore", turns)
            drafts.append(draft)
            seen = draft.rejection[1] if draft.rejection else preview(draft.witness or [], 3, 200)
            following = say("explorer.explore.next", observation=seen, found=bool(draft.witness))
            turns += [Message("assistant", reply), Message("user", following)]
        return drafts

    def probe(self, role: Role, turns: Sequence[Message]) -> Task[tuple[str, Draft]]:
        """The model's reply, and the draft that comes of it. The draft is rejected if its code fails."""
        prompts, source = self.catalog.prompts, self.catalog.name
        reply = yield from complete(self.policy.probe_call(role, turns, self._sample))
        if len(turns) > 2:  # Before it has seen a result, a note is only a guess.
            noted = _lines_after(prompts["explorer.explore.note_lead"], reply.text)
            self._notes += [note_of(source, "fact", text, self._model) for text in noted]
        intent = next(iter(_lines_after(prompts["explorer.explore.lead"], reply.text)), "")
        try:
            return reply.text, self._draft(reply, intent)
        except ProgramError as error:
            finding = Finding(key=key_of(source, reply.text))
            return reply.text, Draft("model", finding, intent=intent, rejection=("probe", str(error)))

    def _draft(self, reply: Reply, intent: str) -> Draft:
        catalog = self.catalog
        if reply.finish != "stop":
            raise ProgramError(catalog.prompts["solver.say.cut"])
        if (code := tool_code(reply.text)) is None:
            raise ProgramError(catalog.prompts["solver.say.unparsed"])
        # A probe's values are made up, so their letter case is only a guess.
        spelt = re.sub(r"(?<== ')[^'\n]+(?=')", lambda value: catalog.values.as_stored(value[0]), code[1])
        program = read_program(self.policy.completed(spelt))
        probe, arguments = self.maker.draft(program, self._model, intent, every_value=True)
        if len(rows := self.maker.runner.call(probe, arguments).rows) > MOST_ROWS:
            raise ProgramError(f"it gives more than {MOST_ROWS} rows")
        if rows == [[0]]:
            raise ProgramError("it counts nothing")
        finding = Finding(key=key_of(catalog.name, probe.code), probe=probe)
        return Draft("model", finding, rows, arguments=arguments, intent=intent)


def _lines_after(lead: str, text: str) -> list[str]:
    return re.findall(rf"(?m)^\W*{re.escape(lead.strip())}\**[ \t]*(\S.*?)\s*$", text)
