"""Asks a model for its next step."""

from dataclasses import dataclass
from typing import Literal

from evolve.briefing import Briefing, text_tool
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Role, Task, complete
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, Step, StepError
from evolve.store.records import Node, Trajectory
from evolve.toolmaking.programs import quoted
from evolve.workbench import Workbench

Move = Literal["any", "finish", "extract"]

_EXTRACTION = r"""[A-Za-z ,]*\((\.\+\?|\\d\+|\[\\d,\.\]\+|\\w\+|\\w\+ \\w\+)\)[A-Za-z ,]*"\)\n```"""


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

    @property
    def guided(self) -> bool:
        return self.briefing.is_guided(self.voter)

    def step(self, parent: int | None, hint: str, attempt: int, move: Move = "any") -> Task[Node]:
        path = self.trajectory.path(parent)
        *earlier, last = conversation(self.trajectory, path)
        messages = (*earlier, Message("user", f"{last.content}\n{hint}") if hint else last)
        role: Role = "retry" if attempt or self.first_sample else "solve"
        sample = self.first_sample + attempt
        form = FORMATS[self.trajectory.format]
        if not self.guided:
            functions = self.trajectory.functions
            call = Call(
                role, messages, stop=(form.stop,), functions=functions, sample=sample, voter=self.voter
            )
        elif move == "any" and not self.bench.is_text:
            call = self.briefing.sql_call(role, messages, self.voter, sample)
        else:
            prefill, pattern = self._text_guide(path, move)
            role = "summarise" if move == "finish" else role
            call = Call(
                role, messages, prefill, pattern, () if pattern else ("\n",), sample=sample, voter=self.voter
            )
        reply = yield from complete(call)
        node = Node(parent=parent, hint=hint, reply=reply.text.strip())
        if reply.finish != "stop":
            node.observation = self.bench.prompts["solver.say.cut"]
            return node
        try:
            node.step = form.parse(reply.text)
        except StepError:
            node.observation = self.bench.prompts["solver.say.unparsed"]
        return node

    def _text_guide(self, path: list[Node], move: Move) -> tuple[str, str]:
        """A weak model searches, then answers; it writes a tool only when asked to."""
        query = next(
            (n.step.arguments["query"] for n in path if n.step and "query" in n.step.arguments), None
        )
        if move == "extract":
            called = f"data.call({quoted(text_tool(self.bench, 'extract'))}, query={quoted(str(query))}"
            return f'```python\ndef answer(data):\n    return {called}, pattern=r"', _EXTRACTION
        if move == "finish" or path:
            return FORMATS["code"].write(Step(action=FINISH, arguments={"answer": ""})), ""
        return f'```python\n{text_tool(self.bench, "search")}(query="', r'[^"\\\n]+"\)\n```'
