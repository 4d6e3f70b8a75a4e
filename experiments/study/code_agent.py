"""smolagents' CodeAgent, with its own prompt and loop. Only its code runs elsewhere: in Evolve's sandbox."""

from typing import Any, ClassVar

from smolagents import ChatMessage, CodeAgent, LogLevel, Model, Tool
from smolagents.local_python_executor import CodeOutput, PythonExecutor
from smolagents.models import get_clean_message_list, tool_role_conversions

from evolve.answering.answer import Answer
from evolve.environment import Environment
from evolve.models.gateway import Gateway
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Meter, complete, metered
from evolve.sources.protocol import QueryError
from evolve.tools.results import as_rows
from experiments.study.baselines import Baselines, answer_of
from sandbox import HostError

_STEPS = 4
# A sandbox keeps nothing between calls, so the steps that worked are run again first.
_RUNNER = """
import contextlib, io

class Final(BaseException):
    pass

def step(data, steps):
    def final_answer(answer):
        raise Final(answer)

    names = {"sql": lambda query: data.sql(query), "final_answer": final_answer}
    for code in steps:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                exec(code, names)
            except Final as final:
                return {"logs": "", "final": True, "output": final.args[0]}
    return {"logs": printed.getvalue()[:1000], "final": False, "output": None}
"""


class _Sql(Tool):
    name = "sql"
    inputs: ClassVar = {"query": {"type": "string", "description": "One SELECT statement."}}
    output_type = "array"

    def __init__(self, schema: str) -> None:
        self.description = f"Runs a query on these tables, and returns its rows.\n{schema}"
        super().__init__()

    def forward(self, query: str) -> Any:
        raise AssertionError("Only the sandbox calls it, and there by name.")


class _Executor(PythonExecutor):
    def __init__(self, env: Environment) -> None:
        self._env, self._steps = env, list[str]()

    def send_tools(self, tools: object) -> None:
        """The runner defines them."""

    def send_variables(self, variables: object) -> None:
        """A task has none."""

    def __call__(self, code_action: str) -> CodeOutput:
        outcome = self._env.runner.sandbox().run(
            _RUNNER, "step", {"steps": [*self._steps, code_action]}, self._host
        )
        if outcome.status != "ok":
            raise RuntimeError(outcome.error)
        self._steps.append(code_action)
        return CodeOutput(outcome.value["output"], outcome.value["logs"], outcome.value["final"])

    def _host(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        try:
            return self._env.catalog.source.answer(method, args, kwargs).value
        except QueryError as error:
            raise HostError(str(error)) from None


class _Model(Model):
    def __init__(self, gateway: Gateway, most_tokens: int) -> None:
        super().__init__()
        self._gateway, self._most_tokens = gateway, most_tokens
        self.meter, self._instructions = Meter(), 0

    def generate(self, messages: list[Any], stop_sequences: list[str] | None = None, **_: Any) -> ChatMessage:
        if self.meter.tokens - self._instructions >= self._most_tokens:
            return ChatMessage("assistant", "")
        plain = get_clean_message_list(messages, tool_role_conversions, flatten_messages_as_text=True)
        turns = tuple(Message(getattr(m["role"], "value", m["role"]), m["content"]) for m in plain)
        call, first = Call("solve", turns, stop=tuple(stop_sequences or ())), not self.meter.tokens
        reply = self._gateway.run(metered(complete(call), self.meter))
        # Its instructions alone are longer than the limit, so its first prompt is not held against it.
        self._instructions += first * (reply.prompt_tokens - reply.cached_tokens)
        return ChatMessage("assistant", reply.text)


def answer(baselines: Baselines, gateway: Gateway, question: str) -> Answer:
    env, model = baselines.env, _Model(gateway, baselines.most_tokens)
    agent = CodeAgent(
        [_Sql(baselines.schema)],
        model,
        executor=_Executor(env),
        max_steps=_STEPS,
        verbosity_level=LogLevel.OFF,
    )
    found = agent.run(f"{question}\nUse the sql tool, and pass the rows that answer it to final_answer.")
    return answer_of(env, question, as_rows(found), True, model.meter.tokens)
