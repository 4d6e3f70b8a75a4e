"""How a site is explored."""

from collections.abc import Iterable
from itertools import chain

from evolve.sources.kind import Excerpt, Guidance
from evolve.sources.text.kind import Prose
from evolve.sources.web import starter_tools
from evolve.sources.web.form_tasks import form_tasks


class Site(Prose):
    """Pages that are read as documents, with links to follow and forms that may be sent."""

    longest_observation = 6_000
    starter_modules = (*Prose.starter_modules, starter_tools)

    @property
    def has_side_effects(self) -> bool:
        return bool(self.survey.forms)

    def methods(self) -> list[str]:
        return [self.prompts["source.api.web"], *super().methods()]

    def excerpts(self) -> Iterable[Excerpt]:
        return chain(super().excerpts(), form_tasks(self.source, self.prompts))

    def guidance(self, question: str) -> Guidance:
        is_request = self.has_side_effects and not question.endswith(("?", "？"))
        return "browse" if is_request else "read"
