"""The policy for a small model that is asked to do something on a site."""

import json

from evolve.language.words import locate
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import GIVE_UP, Step
from evolve.solver.policies.call import CallPolicy, one_of
from evolve.solver.policies.guided import CODE_OPENING, literally
from evolve.solver.policies.policy import Turn
from evolve.solver.retrieval import Shown
from evolve.sources.protocol import Cell
from evolve.tools.programs import starter_name

_GIVING_UP = FORMATS["code"].write(Step(action=GIVE_UP))
_NEARLY_AS_FITTING = 0.75
# Left free, the model types a button's label into a field. So it picks a run of the request's words.
_WORDS_TYPED = 12


class BrowsePolicy(CallPolicy):
    """Each step sends a form of the last page if that page is about the request, or else follows a link."""

    name = "browse"

    def tools(self, queries: list[str], without: str) -> Shown:
        return []

    def _reply(self, turn: Turn) -> tuple[str, str]:
        pages = [effect.result.rows for effect in turn.earlier if effect.result.found]
        page, request = pages[-1] if pages else [], turn.question
        allowed = {form.url for form in self.catalog.survey.forms}
        fits = any(self._shared(request, words) for kind, _, words, _ in page if kind in ("title", "text"))
        posts = [
            self._form("submit", row, request)
            for row in page
            if fits and row[0] == "post" and row[1] in allowed
        ]
        # A site's search box is on every page, and once is enough.
        searches = [
            self._form("browse", row, request) for row in page if row[0] == "get" and len(turn.earlier) == 1
        ]
        choices = posts or searches or self._links(pages, request)
        return (CODE_OPENING, rf"({'|'.join(choices)})\n```") if choices else ("", literally(_GIVING_UP))

    def _links(self, pages: list[list[list[Cell]]], request: str) -> list[str]:
        """The call that opens the first page, or the last page's new links that fit the request best."""
        urls: list[Cell] = ["/" + self.catalog.source.location.split("/", 3)[3]]
        if pages:
            seen = {page[0][1] for page in pages}
            links = {
                url: self._shared(request, words)
                for kind, url, words, _ in pages[-1]
                if kind == "link" and url not in seen
            }
            enough = _NEARLY_AS_FITTING * max(links.values(), default=0)
            urls = [url for url, count in links.items() if count >= enough]
        return [rf"{starter_name('browse', self.catalog.name)}\(url={one_of(urls)}\)"] if urls else []

    def _form(self, job: str, form: list[Cell], request: str) -> str:
        _, url, _, fields = form
        words, space = (
            [term.text for term in self.catalog.lexicon.terms(request)],
            self.prompts["words.space"],
        )
        runs = [space.join(words[at : at + _WORDS_TYPED]) for at in range(max(1, len(words) - 3))]

        def choices(offered: str | list[str]) -> list[str]:
            if isinstance(offered, str):
                return [offered] if offered else runs
            return [each for each in offered if each and locate(each, request)] or offered or [""]

        filled = (
            f"{one_of([name])}: {one_of(choices(each))}" for name, each in json.loads(str(fields)).items()
        )
        tool = starter_name(job, self.catalog.name)
        return rf"{tool}\(url={one_of([url])}, fields=\{{{', '.join(filled)}\}}\)"

    def _shared(self, request: str, text: Cell) -> int:
        stems = self.catalog.lexicon.stems
        return len(set(stems(request)).intersection(stems(str(text))))
