"""A chat completions server on loopback that refuses what the real ones refuse.

with Endpoint(lambda messages: "Hello") as endpoint:
    model = open_model("openai/test", ModelSettings(base_url=endpoint.url))

`messages` is the request's list of {"role", "content"}. A reply in `<tool_call>JSON</tool_call>` form goes
out as a native call if the request offered tools. A token is up to four characters of a word.
"""

import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FLAVOURS = ("openai", "reasoning", "ollama", "mixtral", "mistral")
"""`reasoning` is one of OpenAI's reasoning models; `mixtral` is Mixtral behind vLLM."""

_COMMON_FIELDS = {"model", "messages", "temperature", "top_p", "max_tokens", "stop", "stream", "n", "tools"}
_OPENAI_FIELDS = _COMMON_FIELDS | {"tool_choice", "seed", "max_completion_tokens"}
_MISTRAL_FIELDS = _COMMON_FIELDS | {"tool_choice", "random_seed", "safe_prompt", "parallel_tool_calls"}
_TOOL_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)


@dataclass
class HttpReply(Exception):
    """Queue one in `Endpoint.faults`, or raise it from the reply function. Status 0 drops the connection."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def tokens(text):
    return re.findall(r"\s*\S{1,4}|\s+", text)


def _error(status, message, code=None):
    return HttpReply(status, {"error": {"message": message, "type": "invalid_request_error", "code": code}})


class Endpoint:
    def __init__(self, reply, *, flavour="openai", key=None, model=None, context=32_768):
        """With no `key` or no `model`, any is accepted."""
        assert flavour in FLAVOURS
        self.reply, self.flavour, self.key, self.model, self.context = reply, flavour, key, model, context
        self.requests = []
        self.keys_seen = set()
        self.faults = deque()
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()
        self._bugs = []

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.endpoint = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self._bugs:
            raise self._bugs[0]

    def respond(self, path, key, body):
        with self._lock:
            self.requests.append(body)
            self.keys_seen.add(key)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            fault = self.faults.popleft() if self.faults else None
        try:
            if fault:
                return fault
            self._check_access(path, key, body)
            self._check_fields(body)
            return HttpReply(200, self._complete(body))
        except HttpReply as refusal:
            return refusal
        except Exception as bug:
            self._bugs.append(bug)
            return _error(418, f"The test's reply function raised {bug!r}")
        finally:
            with self._lock:
                self._at_once -= 1

    def _check_access(self, path, key, body):
        if path != "/v1/chat/completions":
            raise HttpReply(404, "404 page not found")
        if self.key and key != self.key:
            raise _error(401, f"Incorrect API key provided: {key}", "invalid_api_key")
        if self.model and body["model"] != self.model:
            if self.flavour == "mistral":
                raise HttpReply(400, {"message": f"Invalid model: {body['model']}", "type": "invalid_model"})
            raise _error(404, f"The model `{body['model']}` does not exist.", "model_not_found")

    def _check_fields(self, body):
        if self.flavour == "mistral":
            if unknown := body.keys() - _MISTRAL_FIELDS:
                detail = [
                    {"type": "extra_forbidden", "loc": ["body", name], "msg": "Extra"} for name in unknown
                ]
                raise HttpReply(422, {"detail": detail})
            if body.get("temperature") == 0 and body.get("top_p", 1) != 1:
                raise HttpReply(400, {"message": "top_p must be 1 when using greedy sampling."})
        if self.flavour in ("openai", "reasoning"):
            if unknown := body.keys() - _OPENAI_FIELDS:
                raise _error(400, f"Unrecognized request argument supplied: {min(unknown)}")
            if len(body.get("stop", ())) > 4:
                raise _error(400, "Invalid 'stop': array too long.")
        if self.flavour == "reasoning":
            if "max_tokens" in body:
                raise _error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
            if refused := body.keys() & {"stop", "temperature", "top_p"}:
                raise _error(
                    400, f"Unsupported parameter: '{min(refused)}' is not supported with this model."
                )
        if self.flavour == "mixtral":
            if "tools" in body:
                raise _error(400, '"auto" tool choice requires --enable-auto-tool-choice to be set')
            if any(turn["role"] != ("user", "assistant")[i % 2] for i, turn in enumerate(body["messages"])):
                raise _error(400, "Conversation roles must alternate user/assistant/user/assistant/...")

    def _complete(self, body):
        limit = (
            body.get("max_tokens") or (self.flavour != "ollama" and body.get("max_completion_tokens")) or None
        )
        prompt_tokens = self._fit(sum(3 + len(tokens(turn["content"])) for turn in body["messages"]), limit)
        text = self.reply(body["messages"])
        for stop in body.get("stop", ()):
            text = text.partition(stop)[0]
        written = tokens(text)[:limit]
        finish = "stop" if "".join(written) == text else "length"
        message = {"role": "assistant", "content": "".join(written)}
        if "tools" in body and (calls := _TOOL_CALL.findall(message["content"])):
            finish = "tool_calls"
            message["content"] = _TOOL_CALL.sub("", message["content"]) or None
            message["tool_calls"] = [_native_call(number, call) for number, call in enumerate(calls)]
        return {
            "id": "completion",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": prompt_tokens,
                "completion_tokens": len(written),
                "total_tokens": prompt_tokens + len(written),
            },
        }

    def _fit(self, prompt_tokens, limit):
        if self.flavour == "ollama":
            return min(prompt_tokens, self.context)
        if prompt_tokens + (limit or 0 if self.flavour == "mixtral" else 0) <= self.context:
            return prompt_tokens
        if self.flavour == "mistral":
            message = (
                f"Prompt has {prompt_tokens} tokens, too large for {self.context} maximum context length"
            )
            raise HttpReply(400, {"message": message})
        raise _error(400, f"This model's maximum context length is {self.context} tokens.")


def _native_call(number, text):
    call = json.loads(text)
    function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
    return {"id": f"call{number:05}", "type": "function", "function": function}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        # A client that cancels hangs up at any point.
        with suppress(ConnectionError, json.JSONDecodeError):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            key = self.headers.get("Authorization", "").removeprefix("Bearer ")
            reply = self.server.endpoint.respond(self.path, key, body)
            if reply.status:
                self._send(reply)

    def _send(self, reply):
        is_text = isinstance(reply.body, str)
        content = (reply.body if is_text else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        kind = "text/html" if is_text else "application/json"
        for name, value in {"Content-Type": kind, "Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
