"""A small model's probes: one short question at a time, in a form that is chosen for it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evolve.explorer.draft import Draft
from evolve.explorer.topics import Topic
from evolve.grammar.shapes import MOST_ROWS
from evolve.models.protocol import Message, Reply
from evolve.models.tasks import Role, Task, complete
from evolve.prompts.code_blocks import tool_code
from evolve.solver.policies.query import QueryPolicy
from evolve.store.records import Finding, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import Program, ProgramError, read_program


class Explorer:
    """A guided model, as it writes probes for one unit of work."""

    def __init__(self, policy: QueryPolicy, maker: ToolMaker, model: str, voter: int, sample: int) -> None:
        self.policy = policy
        self.catalog = maker.runner.catalog
        self.maker = maker
        self._model, self._voter, self._sample = model, voter, sample

    def explore(self, topic: Topic, goal: str) -> Task[Draft]:
        prompts = self.catalog.prompts
        procedure = self.policy.materials.notebook.procedure(f"{goal} {topic.text}")
        forms = prompts["explorer.explore.forms"]
        asked = prompts.text(
            "explorer.explore.user", goal=goal, procedure=procedure, topic=topic.text,
            form=forms[self._sample % len(forms)],
        )  # fmt: skip
        asked = "\n".join(filter(None, [self.policy.dates(goal), asked]))
        return self.probe("explore", [self.system(topic.text), Message("user", asked)])

    def system(self, subject: str) -> Message:
        overview = self.policy.tables_and_rules(subject)
        return Message("system", self.catalog.prompts.text("explorer.explore.system", overview=overview))

    def probe(self, role: Role, turns: Sequence[Message]) -> Task[Draft]:
        """The draft is rejected if its code fails."""
        call = self.policy.probe_call(role, turns, self._sample)
        reply = yield from complete(replace(call, voter=self._voter))
        lead = re.escape(self.catalog.prompts["explorer.explore.lead"].strip())
        intent = "".join(re.findall(rf"(?m)^\W*{lead}\**[ \t]*(\S.*?)\s*$", reply.text)[:1])
        intent = re.sub(self.catalog.prompts["words.padding"], "", intent)
        try:
            return self._draft(reply, intent)
        except ProgramError as error:
            finding = Finding(key=key_of(self.catalog.name, reply.text))
            return Draft("model", finding, intent=intent, rejection=("probe", str(error)))

    def _draft(self, reply: Reply, intent: str) -> Draft:
        catalog = self.catalog
        if reply.finish != "stop":
            raise ProgramError(catalog.prompts["solver.say.cut"])
        if (code := tool_code(reply.text)) is None:
            raise ProgramError(catalog.prompts["solver.say.unparsed"])
        draft = probed(self.maker, read_program(self.policy.completed(code[1])), self._model, intent, True)
        if draft.witness == [[0]]:
            raise ProgramError("it counts nothing")
        return draft


def probed(maker: ToolMaker, program: Program, model: str, question: str, every_value: bool = False) -> Draft:
    """Run a model's probe, and make a general tool of it. Its result is the question's witness."""
    probe, arguments = maker.draft(program, model, question, every_value)
    if len(rows := maker.runner.call(probe, arguments).rows) > MOST_ROWS:
        raise ProgramError(f"it gives more than {MOST_ROWS} rows")
    finding = Finding(key=key_of(maker.runner.catalog.name, probe.code), probe=probe)
    return Draft("model", finding, rows, arguments=arguments, intent=question)
