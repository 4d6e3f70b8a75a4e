"""Takes people's verdicts on answers."""

from collections.abc import Callable

from evolve.api.resources import Resources


class Ratings:
    def __init__(self, resources: Resources, tools_changed: Callable[[], None]) -> None:
        self._resources = resources
        self._tools_changed = tools_changed
