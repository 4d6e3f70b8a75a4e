"""Writes what a request changed as a row, so that two searches can be compared by what they did."""

import json
import re
from collections.abc import Mapping

from evolve.sources.protocol import Cell


def side_effect(target: object, values: Mapping[str, object]) -> list[Cell]:
    """A form's one-time tokens are left out, as they differ with each request."""
    meant = {
        name: str(value) for name, value in values.items() if not re.search("(?i)csrf|token|nonce", name)
    }
    return [str(target), json.dumps(meant, ensure_ascii=False, sort_keys=True)]
