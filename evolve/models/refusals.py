"""What a failed request means: try again, say it differently, or tell the user."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from evolve.models.access import Access

_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum model length|(prompt|input) (is )?too long"
    r"|range of input length|prompt exceeds max length|exceeded model token limit",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"invalid[ _]model|model_not_found|DeploymentNotFound|model\b.{0,200}(not found|not exist)", re.IGNORECASE
)
# llama.cpp's slots share one cache, and all fail when it is full.
_CROWDED = re.compile(r"context size has been exceeded", re.IGNORECASE)
TIMED_OUT = "seconds (timeout_seconds)"
_MALFORMED = "the reply was malformed"
FILTERED = "its content filter stopped it"
# Faults of one prompt or its reply. The server's own words are not repeated, as they may quote either.
_OF_ONE_PROMPT = {
    r"content_filter|content_policy_violation|data_?inspection_?failed|invalid_prompt": FILTERED,
    r"max_tokens or model output limit was reached": "its reasoning used up max_tokens",
    r"error parsing tool call|tool call parsing failed|tool_use_failed": "it could not parse a call",
}


class RefusalError(Exception):
    """A request that got no completion, with what the server said."""

    def __init__(self, status: int | None, body: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status)
        self.status = status
        """None if no reply came. 200 if the reply was not a chat completion."""
        self.body = body
        self.retry_after = _seconds((headers or {}).get("retry-after", ""))

    @classmethod
    def of_reply(cls, body: str, has_answered: bool) -> "RefusalError":
        """For a reply with status 200 that is no completion. LM Studio and OpenRouter send errors so."""
        error: Any = None
        with suppress(ValueError, KeyError, TypeError):
            error = json.loads(body)["error"]
        code = error.get("code") if isinstance(error, dict) else None
        if isinstance(code, int) and 400 <= code < 600:
            return cls(code, body)
        if error and _OVERFLOW.search(body):
            return cls(400, body)
        # From a server that has answered well before, it is a passing fault and no wrong address.
        return cls(502 if has_answered else 200, body if error else _MALFORMED)

    @property
    def is_crowded(self) -> bool:
        """Whether fewer requests at once might have been answered."""
        is_late = self.status is None and self.body.endswith(TIMED_OUT)
        return is_late or (
            self.may_pass and (self.status in (429, 503, 529) or bool(_CROWDED.search(self.body)))
        )

    @property
    def is_about_request(self) -> bool:
        return self.status in (400, 422)

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or (self.is_about_request and bool(_OVERFLOW.search(self.body)))

    @property
    def is_unknown_model(self) -> bool:
        return self.status in (400, 404) and bool(_UNKNOWN_MODEL.search(self.body))

    @property
    def fault_of_prompt(self) -> str:
        """Why the server refused this one prompt, if it is known to take others."""
        causes = (cause for words, cause in _OF_ONE_PROMPT.items() if re.search(words, self.body, re.I))
        return next(causes, "") if self.status in (400, 403, 422, 500) else ""

    @property
    def may_be_of_prompt(self) -> bool:
        """Each vendor words its filter differently, and some answer 403 or 451."""
        return self.status in (400, 403, 422, 451) and not self.is_unknown_model

    @property
    def may_pass(self) -> bool:
        if self.status == 501 or self.fault_of_prompt:
            return False
        if self.status == 200:
            return self.body == _MALFORMED
        if self.status == 429:
            return "insufficient_quota" not in self.body
        return self.status is None or self.status in (408, 409) or self.status >= 500

    @property
    def reason(self) -> str:
        """The server's own words, which each vendor nests differently."""
        found: Any = self.body
        with suppress(ValueError):
            found = json.loads(self.body)
        for key in ("error", "message", "detail"):
            if isinstance(found, dict):
                found = found.get(key) or found
        return " ".join(str(found).split())

    def quoted(self, access: Access) -> str:
        return access.without_secrets(self.reason)[:200].rstrip(".") or "no reason given"

    def explain(self, name: str, access: Access) -> str:
        place, reason = access.address, self.quoted(access)
        if self.status is None:
            return f"Cannot reach {place} for {name}: {reason}. Check the address and that the server runs."
        # Servers quote parts of a wrong key, so their words are left out.
        if self.status in (401, 403):
            advice = f"Check {access.key_variable}" if access.key_variable else "Set api_key_env for it"
            return f"{place} refused the key for {name} (HTTP {self.status}). {advice}."
        if self.is_unknown_model:
            return access.lacks(name.partition("/")[2])
        if 300 <= self.status < 400:
            return f"{place} redirects {name} elsewhere, which is not followed. Give the final address."
        if self.status in (200, 404, 405):
            said = f": {reason}" if '"error"' in self.body or '"message"' in self.body else ""
            hint = "" if said and place.endswith("/v1") else " The address usually ends in /v1."
            return f"{place} does not serve chat completions for {name}{said}.{hint}"
        return f"{place} answered HTTP {self.status} for {name}: {reason}."


def _seconds(retry_after: str) -> float:
    """The header is a number of seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0.0
