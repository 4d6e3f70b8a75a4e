"""Writes and parses a step in each agent format."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evolve.prompts.code_blocks import UNPARSABLE, fenced, first_object, statements, tool_code
from evolve.prompts.steps import FINISH, GIVE_UP, WRITE, FormatName, Step, StepError

_TAGGED_CALL = re.compile(r"(?:<tool_call>\s*|^)<function=([\w.-]+)>", re.MULTILINE)


@dataclass(frozen=True)
class Format:
    write: Callable[[Step], str]
    _read: Callable[[str], Step | None]
    observation: str = "Observation: {}"

    @property
    def stop(self) -> str:
        """Where a model starts to invent the observation."""
        return "\n" + self.observation.partition("{}")[0].strip()

    def parse(self, reply: str) -> Step:
        reply = reply.partition(self.stop)[0].rstrip()
        for size in range(len(self.stop) - 1, 2, -1):
            reply = reply.removesuffix(self.stop[:size])
        # Half a surrogate pair, or nesting without end, parses but could never be stored.
        with suppress(ValueError):
            if step := self._read(reply.strip()) or _code_written(reply):
                step.model_dump_json()
                return step
        raise StepError


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def _thought(text: str) -> str:
    return re.sub(r"(?i)^thought\s*:", "", text.strip()).strip()


def _finish(answer: object, thought: str = "") -> Step:
    return Step(action=FINISH, arguments={"answer": str(answer).strip()}, thought=_thought(thought))


def _step(name: object, arguments: object, thought: str) -> Step | None:
    """Every format's ways of ending are understood in all of them, as small models mix them up."""
    text = ""
    if isinstance(arguments, str):
        text, arguments = ("", found[1]) if (found := first_object(arguments)) else (arguments.strip(), None)
    if not name or not isinstance(name, str) or not isinstance(arguments, dict | None):
        return None
    given = arguments or {}
    if name.lower() == GIVE_UP or given.get("return_type") == "give_up_and_restart":
        return Step(action=GIVE_UP, thought=_thought(thought))
    if name.lower() in (FINISH, "task_complete"):
        answers = (given[key] for key in ("answer", "final_answer", "reason") if key in given)
        return _finish(next(answers, text), thought)
    return None if text else Step(action=name, arguments=given, thought=_thought(thought))


def _write_code(step: Step) -> str:
    if step.action == FINISH:
        return _lines(step.thought, f"Answer: {step.arguments['answer']}")
    if step.action == GIVE_UP:
        return _lines(step.thought, "Give up.")
    arguments = ", ".join(f"{name}={value!r}" for name, value in step.arguments.items())
    code = step.arguments["code"] if step.action == WRITE else f"{step.action}({arguments})"
    return _lines(step.thought, "```python", code, "```")


def _code_written(reply: str) -> Step | None:
    if found := tool_code(reply):
        return Step(action=WRITE, arguments={"code": found[1]}, thought=_thought(reply[: found[0]]))
    return None


def _read_code(reply: str) -> Step | None:
    if step := _code_written(reply):
        return step
    for start, block in [*reversed(fenced(reply)), (0, reply)]:
        with suppress(*UNPARSABLE):
            match statements(block):
                case [ast.Expr(ast.Call(ast.Name(name), [] | [ast.Name("data")], keywords))] | [
                    ast.Expr(
                        ast.Call(ast.Attribute(ast.Name("data"), "call"), [ast.Constant(name)], keywords)
                    )
                ]:
                    given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
                    return _step(name, json.loads(json.dumps(given)), reply[:start])
    if ending := re.search(r"(?im)^[^\w\n]*(?:(?:final )?answer\**\s*[:：]\**|(give up))", reply):
        thought = reply[: ending.start()]
        return _step(GIVE_UP, None, thought) if ending[1] else _finish(reply[ending.end() :], thought)
    return None


def _write_react(step: Step) -> str:
    thought = step.thought and f"Thought: {step.thought}"
    if step.action == FINISH:
        return _lines(thought, f"Final Answer: {step.arguments['answer']}")
    return _lines(thought, f"Action: {step.action}", f"Action Input: {_json(step.arguments)}")


def _write_toolllama(step: Step) -> str:
    if step.action == FINISH:
        ending = {"return_type": "give_answer", "final_answer": step.arguments["answer"]}
    elif step.action == GIVE_UP:
        ending = {"return_type": "give_up_and_restart"}
    else:
        return _write_react(step)
    return _write_react(Step(action="Finish", arguments=ending, thought=step.thought))


def _read_react(reply: str) -> Step | None:
    pattern = (
        r"(?ims)^[^\w\n]*(?:final answer\**\s*:\**(.*)"
        r"|action[^\w:]*:\W*(\w+)[`*]*(?:.*?action input\**\s*:\**)?(.*))"
    )
    if not (match := re.search(pattern, reply)):
        return None
    thought = reply[: match.start()]
    if match[2] is None:
        return _finish(match[1], thought)
    if match[2] == WRITE and not match[3].strip().startswith(("{", "```json")):
        return _code_written(match[3])
    return _step(match[2], match[3], thought)


def _write_xml(step: Step) -> str:
    if step.action == FINISH:
        return _lines(step.thought, f"<final_answer>{step.arguments['answer']}</final_answer>")
    return _lines(step.thought, f"<tool>{step.action}</tool><tool_input>{_json(step.arguments)}</tool_input>")


def _read_xml(reply: str) -> Step | None:
    pattern = (
        r"(?s)<final_answer>(.*?)(?:</final_answer>|</?\w*\Z|\Z)"
        r"|<tool>\s*(\w+)\s*</tool>(?:\s*<tool_input>)?(.*)"
    )
    if not (match := re.search(pattern, reply)):
        return None
    thought = reply[: match.start()]
    if match[2] is None:
        return _finish(match[1], thought)
    return _step(match[2], re.sub(r"</\w*>?\Z", "", match[3]), thought)


def _read_tagged(name: str, rest: str, thought: str) -> Step | None:
    """Read what follows `<function=NAME>`: Llama 3's JSON, or Qwen3.5's `<parameter=NAME>` tags."""
    body, closed, _ = rest.partition("</function>")
    lead, *tags = body.split("<parameter=")
    if not tags:
        return _step(name, lead, thought) if closed or lead.strip() else None
    arguments = {}
    for tag in tags:
        key, _, written = tag.partition(">")
        text, ended, _ = written.partition("</parameter>")
        if not (ended or closed):
            return None
        text = text.removeprefix("\n").removesuffix("\n")
        arguments[key.strip()] = text if name in (WRITE, FINISH) else _typed(text)
    return _step(name, arguments, thought)


def _typed(text: str) -> Any:
    """A tag does not give its value's type. It is JSON only if nothing is lost, so `1.50` stays text."""
    with suppress(*UNPARSABLE):
        value = json.loads(text)
        if isinstance(value, dict | list) or (
            not isinstance(value, str) and json.dumps(value, allow_nan=False) == text
        ):
            return value
    return text


def _enclosed(opening: str, closing: str, name: str, arguments: str, observation: str) -> Format:
    """A call is a JSON object between marks, and a reply with no call is the answer."""

    def write(step: Step) -> str:
        if step.action == FINISH and read(answer := str(step.arguments["answer"])) == step:
            return answer
        return _lines(step.thought, opening + _json({name: step.action, arguments: step.arguments}) + closing)

    def read(reply: str) -> Step | None:
        if tagged := _TAGGED_CALL.search(reply):
            return _read_tagged(tagged[1], reply[tagged.end() :], reply[: tagged.start()])
        before, marked, after = reply.partition(opening.partition("`")[0])
        start, call = first_object(after if marked else reply) or (0, {})
        if name in call:
            # Llama 3 writes `parameters` whatever it is asked for.
            given = call.get(arguments, call.get("parameters", call.get("arguments")))
            return _step(call[name], given, before if marked else reply[:start].replace("<|python_tag|>", ""))
        return None if marked or not reply or tool_code(reply) else _finish(reply)

    return Format(write, read, observation)


def _write_autogpt(step: Step) -> str:
    command = {"name": step.action, "args": step.arguments}
    if step.action == FINISH:
        command = {"name": "task_complete", "args": {"reason": step.arguments["answer"]}}
    return _json({"thoughts": {"text": step.thought}, "command": command})


def _read_autogpt(reply: str) -> Step | None:
    match first_object(reply):
        case (_, {"command": {"name": name, **command}, **rest}):
            thoughts = rest.get("thoughts", "")
            thought = thoughts.get("text", "") if isinstance(thoughts, dict) else thoughts
            return _step(name, command.get("args"), str(thought))
    return None


FORMATS: dict[FormatName, Format] = {
    "code": Format(_write_code, _read_code),
    "native": _enclosed(
        "<tool_call>", "</tool_call>", "name", "arguments", "<tool_response>{}</tool_response>"
    ),
    "react": Format(_write_react, _read_react),
    "toolllama": Format(_write_toolllama, _read_react),
    "xml": Format(_write_xml, _read_xml, "<observation>{}</observation>"),
    "modelscope": _enclosed(
        "<|startofthink|>```JSON\n",
        "\n```<|endofthink|>",
        "api_name",
        "parameters",
        "<|startofexec|>{}<|endofexec|>",
    ),
    "autogpt": Format(_write_autogpt, _read_autogpt, "Command returned: {}"),
}
