"""A chat completions server on loopback that refuses what the real ones refuse.

with Endpoint(lambda messages: "Hello") as endpoint:
    model = open_model("openai/test", ModelSettings(base_url=endpoint.url))

`messages` is the request's list of {"role", "content"}. A reply in `<tool_call>JSON</tool_call>` form goes
out as a native call if the request offered tools. A token is up to four characters of a word.
Evolve's greetings, which hold no data, are kept apart from `requests` and never reach the reply function.
"""

import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FLAVOURS = ("openai", "reasoning", "ollama", "mixtral", "mistral", "azure", "llama.cpp")
"""`reasoning` is one of OpenAI's reasoning models; `mixtral` is Mixtral behind vLLM."""

_COMMON_FIELDS = {"model", "messages", "temperature", "top_p", "max_tokens", "stop", "stream", "n", "tools"}
_OPENAI_FIELDS = _COMMON_FIELDS | {"tool_choice", "seed", "max_completion_tokens"}
_MISTRAL_FIELDS = _COMMON_FIELDS | {"tool_choice", "random_seed", "safe_prompt", "parallel_tool_calls"}
_GREETING = "Say hello."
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


def listing_of(*names, has_more=False, **fields):
    data = [{"id": name, "object": "model", "created": 0, "owned_by": "test", **fields} for name in names]
    return HttpReply(200, {"object": "list", "data": data, "has_more": has_more})


def _prompt_tokens(body):
    return sum(3 + len(tokens(turn["content"])) for turn in body["messages"])


def _is_greeting(body):
    return body["messages"][0]["content"].endswith(_GREETING)


class Endpoint:
    def __init__(self, reply, *, flavour="openai", key=None, model=None, listing=None, context=32_768):
        """With no `key` or no `model`, any is accepted. `listing` is the reply to `GET /models`."""
        assert flavour in FLAVOURS
        self.reply, self.flavour, self.key, self.model, self.context = reply, flavour, key, model, context
        self.listing = listing or (listing_of(model) if model else HttpReply(404, "404 page not found"))
        self.requests, self.greetings = [], []
        self.lasting_fault = None
        """Unlike those in `faults`, it meets every request and greeting."""
        self.keys_seen, self.headers_seen = set(), set()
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
            (self.greetings if _is_greeting(body) else self.requests).append(body)
            self.keys_seen.add(key)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            fault = self.faults.popleft() if self.faults and not _is_greeting(body) else self.lasting_fault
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

    def respond_natively(self, key, body):
        """As Ollama 0.24 answers at /api/chat."""
        if body.get("truncate") is False and _prompt_tokens(body) > self.context:
            return HttpReply(400, {"error": "the input length exceeds the context length"})
        options = {"max_tokens" if name == "num_predict" else name: v for name, v in body["options"].items()}
        reply = self.respond("/v1/chat/completions", key, body | options)
        if reply.status == 200:
            (choice,), usage = reply.body["choices"], reply.body["usage"]
            reply.body = {"message": choice["message"], "done_reason": choice["finish_reason"]}
            reply.body |= {
                "prompt_eval_count": usage["prompt_tokens"],
                "eval_count": usage["completion_tokens"],
            }
        return reply

    def list_models(self, path, key):
        if path == "/api/tags" and self.flavour == "ollama":
            return HttpReply(200, {"models": [{"name": each["id"]} for each in self.listing.body["data"]]})
        try:
            self._check_address(path, "/v1/models", key)
        except HttpReply as refusal:
            return refusal
        return self.listing

    def _check_address(self, path, served, key):
        if path != served + ("?api-version=1" if self.flavour == "azure" else ""):
            raise HttpReply(404, "404 page not found")
        if self.key and key != self.key:
            raise _error(401, f"Incorrect API key provided: {key}", "invalid_api_key")

    def _check_access(self, path, key, body):
        self._check_address(path, "/v1/chat/completions", key)
        if self.model and body["model"] != self.model:
            if self.flavour == "azure":
                raise _error(
                    404, "The API deployment for this resource does not exist.", "DeploymentNotFound"
                )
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
        prompt_tokens = self._fit(_prompt_tokens(body), limit)
        text = self._written(body)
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
            "system_fingerprint": "fp_ollama" if self.flavour == "ollama" else None,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": prompt_tokens,
                "completion_tokens": len(written),
                "total_tokens": prompt_tokens + len(written),
            },
        }

    def _written(self, body):
        """A pattern is obeyed only if it is plain text. For any other, the reply function must keep to it."""
        text = "Hello" if _is_greeting(body) else self.reply(body["messages"])
        if self.flavour == "mixtral" and re.fullmatch(
            r"[\w ]+", regex := body.get("structured_outputs", {}).get("regex", "")
        ):
            return regex
        if self.flavour == "llama.cpp":
            if literal := re.fullmatch(r'root ::= "([^"]*)"', body.get("grammar", "")):
                text = literal[1].encode().decode("unicode_escape")
            if (last := body["messages"][-1])["role"] == "assistant":
                return last["content"] + text
        return text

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
    @property
    def _key(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    def do_GET(self):
        with suppress(ConnectionError):
            self._send(self.server.endpoint.list_models(self.path, self._key))

    def do_POST(self):
        # A client that cancels hangs up at any point.
        with suppress(ConnectionError, json.JSONDecodeError):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.endpoint.headers_seen |= {(name.lower(), v) for name, v in self.headers.items()}
            if self.path == "/api/chat":
                reply = self.server.endpoint.respond_natively(self._key, body)
            else:
                reply = self.server.endpoint.respond(self.path, self._key, body)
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
