"""Asks a model for its next step."""

from dataclasses import dataclass

from evolve.briefing import Briefing
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Role, Task, complete
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import StepError
from evolve.solver.text_guide import Guide
from evolve.store.records import Node, Trajectory
from evolve.workbench import Workbench


def conversation(trajectory: Trajectory, path: list[Node]) -> list[Message]:
    """The prompt and the steps of one path, each with what it led to."""
    turns = list(trajectory.prompt)
    for node in path:
        turns.append(Message("assistant", node.reply))
        if node.observation:
            turns.append(Message("user", FORMATS[trajectory.format].observation.format(node.observation)))
    return turns


@dataclass
class Agent:
    bench: Workbench
    briefing: Briefing
    trajectory: Trajectory
    voter: int
    first_sample: int
    """0 for the search that starts greedily; others draw every step."""
    steered: bool = False
    """A guided model that calls stored tools, and so takes several steps as a strong one does."""

    @property
    def guided(self) -> bool:
        return self.briefing.is_guided(self.voter) and not self.steered

    @property
    def templated(self) -> bool:
        return self.briefing.template(self.voter) is not None

    def step(self, parent: int | None, hint: str, attempt: int, guide: Guide | None) -> Task[Node]:
        path = self.trajectory.path(parent)
        *earlier, last = (guide and guide.messages) or conversation(self.trajectory, path)
        messages = (*earlier, Message("user", f"{last.content}\n{hint}") if hint else last)
        role: Role = "retry" if attempt or self.first_sample else "solve"
        sample = self.first_sample + attempt
        form = FORMATS[self.trajectory.format]
        if self.steered and guide:
            call = Call(role, messages, guide.prefill, guide.pattern, sample=sample, voter=self.voter)
        elif not self.guided:
            functions = self.trajectory.functions
            call = Call(
                role, messages, stop=(form.stop,), functions=functions, sample=sample, voter=self.voter
            )
        elif guide is None:
            call = self.briefing.sql_call(role, messages, self.voter, sample)
        else:
            role = role if self.bench.catalog.is_text else "summarise"
            stop = () if guide.pattern else ("\n",)
            call = Call(role, messages, guide.prefill, guide.pattern, stop, sample=sample, voter=self.voter)
        reply = yield from complete(call)
        node = Node(parent=parent, hint=hint, reply=reply.text.strip())
        if reply.finish != "stop":
            node.observation = self.bench.catalog.prompts["solver.say.cut"]
            return node
        try:
            node.step = form.parse(reply.text)
        except StepError:
            node.observation = self.bench.catalog.prompts["solver.say.unparsed"]
        return node
