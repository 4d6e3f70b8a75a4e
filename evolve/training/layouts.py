"""Lays a sample out as each trainer reads it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from evolve.models.protocol import Message
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, FormatName
from evolve.store.records import Node, key_of
from evolve.training import mixtral
from evolve.training.samples import Sample, steps
from evolve.training.trees import is_taught
from toolstore.schemas import portable_name

Row = dict[str, Any]


@dataclass(frozen=True)
class Layout:
    rows: Callable[[Sample], list[Row]]
    takes: Literal["paths", "pairs", "labelled"] = "paths"
    form: FormatName | None = None
    """The agent format that its trainer expects, if any."""
    max_tokens: int | None = None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _plain(turns: Sequence[Message]) -> list[Row]:
    return [{"role": turn.role, "content": turn.content} for turn in turns]


def _tools(sample: Sample) -> Row:
    functions = sample.tree.trajectory.functions
    return {"tools": json.loads(functions)} if functions else {}


def _messages(sample: Sample) -> list[Row]:
    tree, trajectory, leaf = sample.tree, sample.tree.trajectory, sample.path[-1]
    about = {
        "id": f"{trajectory.id}-{sample.leaf}",
        "outcome": leaf.verdict,
        "cause": leaf.cause,
        "question": tree.question.text,
        "question_id": tree.question.id,
        "kept": bool(tree.answer),
        "witnessed": tree.question.witness is not None,
        "rating": tree.rating or 0,
        "source": trajectory.source,
        "model": trajectory.model,
        "format": trajectory.format,
        "procedure": trajectory.procedure,
        "origin": tree.origin,
        "template": tree.template,
        "family": tree.family,
        "taught": [sample.good and is_taught(node) for node in sample.path],
    }
    # TRL knows no `taught`, and would learn every turn of `messages`. It reads these two in their place.
    taught = steps(sample) if sample.good else []
    drawn = _turn(taught[int(key_of(trajectory.id, sample.leaf), 16) % len(taught)]) if taught else {}
    return [{"messages": _plain(sample.turns()), **_tools(sample), **about, **drawn}]


def _turn(sample: Sample) -> Row:
    *prompt, completion = _plain(sample.turns())
    return {"prompt": prompt, "completion": [completion], **_tools(sample)}


def _sft(sample: Sample) -> list[Row]:
    return list(map(_turn, steps(sample)))


def _dpo(sample: Sample) -> list[Row]:
    *prompt, chosen = _plain(sample.turns())
    rejected = _plain(sample.turns(sample.rejected))[-1]
    return [{"prompt": prompt, "chosen": [chosen], "rejected": [rejected], **_tools(sample)}]


def _kto(sample: Sample) -> list[Row]:
    return [_turn(sample) | {"label": sample.good}]


def _mixtral(sample: Sample) -> list[Row]:
    rows, functions = [], sample.tree.trajectory.functions
    for turns in (step.turns() for step in steps(sample)):
        prompt, text = mixtral.as_text(turns[:-1], functions), mixtral.as_text(turns, functions)
        rows.append({"text": text, "prompt": prompt, "completion": text[len(prompt) :]})
    return rows


def _exchange(sample: Sample, place: int, node: Node) -> list[Row]:
    """A step and what it led to, as OpenAI and Mistral write them."""
    trajectory = sample.tree.trajectory
    if trajectory.format != "native" or node.step is None or node.step.action == FINISH:
        observation = FORMATS[trajectory.format].observation.format(node.observation)
        return [{"role": "assistant", "content": node.reply}, {"role": "user", "content": observation}]
    key = key_of(trajectory.id, place)[:9]  # Mistral takes just nine letters or digits.
    function = {"name": portable_name(node.step.action), "arguments": _json(node.step.arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": key, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": key, "content": node.observation},
    ]


def _chat(sample: Sample, weighted: bool = False) -> list[Row]:
    turns = _plain(sample.tree.trajectory.prompt)
    for place, node in enumerate(sample.path):
        said, heard = _exchange(sample, place, node)
        turns[-1]["content"] += f"\n{node.hint}" if node.hint else ""
        turns += [said | {"weight": int(is_taught(node))} if weighted else said, heard]
    return turns[:-1]


def _openai(sample: Sample) -> list[Row]:
    return [{"messages": _chat(sample, weighted=True), **_tools(sample)}]


def _openai_dpo(sample: Sample) -> list[Row]:
    assert sample.rejected is not None
    *prompt, chosen = _chat(sample)
    rejected = _exchange(sample, len(sample.path) - 1, sample.rejected)[0]
    given = {"messages": prompt, **_tools(sample)}
    return [{"input": given, "preferred_output": [chosen], "non_preferred_output": [rejected]}]


def _mistral(sample: Sample) -> list[Row]:
    if not _tools(sample):
        return _openai(sample)
    return [{"messages": _chat(step), **_tools(sample)} for step in steps(sample)]


def _sharegpt(sample: Sample) -> list[Row]:
    """LLaMA-Factory learns every reply. So each run of taught steps is a row, and its past is plain text."""

    def turn(message: Row) -> Row:
        if "tool_calls" in message:
            call = message["tool_calls"][0]["function"]
            return {
                "from": "function_call",
                "value": _json(call | {"arguments": json.loads(call["arguments"])}),
            }
        speaker = {"user": "human", "assistant": "gpt", "tool": "observation"}[message["role"]]
        return {"from": speaker, "value": message["content"]}

    system, *rest = _chat(sample)
    functions = [each["function"] for each in _tools(sample).get("tools", [])]
    about = {"system": system["content"], "tools": _json(functions) if functions else ""}
    rows, start = [], 0
    for taught, run in groupby(sample.path, is_taught):
        end = start + len(list(run))
        past = "\n".join(each.content for each in sample.turns()[1 : 2 * start + 2])
        first = {"from": "human", "value": past}
        rows += [{"conversations": [first, *map(turn, rest[2 * start + 1 : 2 * end])], **about}] * taught
        start = end
    return rows


def _toolbench(sample: Sample) -> list[Row]:
    trajectory, rows = sample.tree.trajectory, []
    for step in steps(sample):
        turns = [{"from": turn.role, "value": turn.content} for turn in trajectory.prompt]
        for node in step.path:
            result = {"error": "", "response": ""} | {"error" if node.cause else "response": node.observation}
            turns += [{"from": "user", "value": node.hint}] if node.hint else []
            thought = "" if node.step is None or node.step.thought else "Thought: \n"
            turns.append({"from": "assistant", "value": f"\n{thought}{node.reply}"})
            turns.append({"from": "function", "value": _json(result)})
        name = f"Step {len(turns) - 2}: {sample.tree.question.text}"
        rows.append({"id": name, "conversations": turns[:-1], "tree": _branches(trajectory.nodes, None)})
    return rows


def _branches(nodes: list[Node], parent: int | None) -> list[Row]:
    return [
        {
            "description": node.reply,
            "observation": node.observation,
            "is_terminal": node.verdict == "success",
            "pruned": node.verdict == "failure",
            "cause": node.cause,
            "children": _branches(nodes, index),
        }
        for index, node in enumerate(nodes)
        if node.parent == parent and node.reply
    ]


LAYOUTS = {
    "messages": Layout(_messages),
    "sft": Layout(_sft),
    "openai": Layout(_openai, form="native", max_tokens=65_536),
    "mistral": Layout(_mistral, form="native", max_tokens=32_768),
    "mixtral": Layout(_mixtral, max_tokens=4_096),
    "sharegpt": Layout(_sharegpt, form="native"),
    "toolbench": Layout(_toolbench, form="toolllama", max_tokens=8_192),
    "dpo": Layout(_dpo, "pairs"),
    "openai-dpo": Layout(_openai_dpo, "pairs", "native", 65_536),
    "kto": Layout(_kto, "labelled"),
}
