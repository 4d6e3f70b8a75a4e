"""Ollama's own chat format. Only there can it be told to refuse a long prompt, which it otherwise cuts."""

import json
from typing import Any

_OPTIONS = {"max_tokens": "num_predict"} | {name: name for name in ("temperature", "top_p", "seed", "stop")}


def native_request(body: dict[str, Any]) -> dict[str, Any]:
    """The same request as this one for chat completions."""
    options = {_OPTIONS[name]: value for name, value in body.items() if name in _OPTIONS}
    native = {name: value for name, value in body.items() if name not in _OPTIONS}
    if effort := native.pop("reasoning_effort", None):
        native["think"] = effort != "none" and effort
    native["options"] = options | native.get("options", {})
    return native | {"stream": False, "truncate": False, "shift": False}


def as_completion(native: str) -> str:
    """What is not a whole reply is left as it is, for the caller to refuse."""
    try:
        reply = json.loads(native)
        choice = {"message": reply["message"], "finish_reason": reply["done_reason"]}
    except (ValueError, KeyError, TypeError):
        return native
    usage = {"prompt_tokens": reply.get("prompt_eval_count"), "completion_tokens": reply.get("eval_count")}
    return json.dumps({"choices": [choice], "usage": usage})


def names_in(listing: str, key: str, field: str) -> set[str]:
    """The models of either kind of list, if each has a tag, as all of Ollama's do."""
    try:
        names = {model[field] for model in json.loads(listing)[key]}
        return names if all(":" in name for name in names) else set()
    except (ValueError, KeyError, TypeError):
        return set()
