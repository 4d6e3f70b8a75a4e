"""How a site is explored."""

from collections.abc import Iterable
from itertools import chain

from evolve.errors import InputError
from evolve.sources.address import Address, is_site, slug
from evolve.sources.kind import Excerpt, Guidance
from evolve.sources.protocol import Source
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


def open_site(address: Address) -> Source | None:
    if not is_site(address.text):
        return None
    import httpx2

    from evolve.sources.web.source import WebSource
    from toolstore.database import is_secret

    try:
        start = httpx2.URL(address.text).copy_with(fragment=None)
    except (httpx2.InvalidURL, ValueError):
        start = httpx2.URL()
    if not start.host or start.userinfo or any(map(is_secret, start.params)):
        raise InputError("A site's address must look like https://host/path, with no user name or password.")
    start = start.copy_with(raw_path=start.raw_path)
    named = start.host.removeprefix("www.").partition(".")[0]
    return WebSource(
        slug(named) if named[0].isalpha() and named != "localhost" else "site",
        start,
        address.access,
        address.masker,
    )
