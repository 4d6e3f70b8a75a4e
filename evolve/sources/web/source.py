"""A source that answers `data.get` and `data.post`, and is searched as the text of its pages."""

import time
from collections import deque
from pathlib import Path
from typing import Any

import httpx2
from pydantic import TypeAdapter

from evolve.errors import InputError
from evolve.sources.access import AccessSettings
from evolve.sources.copies import cached_copy, fingerprint
from evolve.sources.masking import Masker
from evolve.sources.methods import dispatch
from evolve.sources.protocol import Answer, QueryError, Survey
from evolve.sources.text.documents import as_text
from evolve.sources.text.source import TextSource
from evolve.sources.web.browser import Browser
from evolve.sources.web.pages import Page

_USAGE = "use data.get(url, fields=None) or data.post(url, fields)"
_PAGES = TypeAdapter(list[Page])
_FRESH_SECONDS = 86_400


class WebSource(TextSource):
    """A site. Searches use a copy of its pages, and `get` and `post` go to the live site."""

    def __init__(self, name: str, start: httpx2.URL, access: AccessSettings, masker: Masker) -> None:
        self._masker = masker
        self._browser = Browser(start, access)
        try:
            copy = f"{fingerprint([], __file__, 1 << 20)}-{time.time() // _FRESH_SECONDS:.0f}.pages"
            crawled = cached_copy(
                "sites",
                str(start),
                access.model_dump_json(exclude={"requests_a_second", "server_seconds_an_hour"}),
                copy,
                lambda draft: self._crawl(draft, start, access.pages),
            )
            self._pages, warnings = _PAGES.validate_json(crawled.read()), crawled.warnings
            for page in self._pages:
                self._browser.learn(page)
            texts = {
                page.url: text
                for page in self._pages
                if (text := as_text(masker.document(page.text), ".md", page.url)).passages
            }
            if not texts:
                raise InputError(f"{start} has no text. A page that only its scripts fill cannot be read.")
        except BaseException:
            self._browser.close()
            raise
        super().__init__(name, str(start), texts, [*warnings, *masker.warnings()])
        self._start = start.raw_path.decode()

    def survey(self) -> Survey:
        forms = [form for page in self._pages for form in page.forms]
        allowed = [form for form in forms if self._browser.acts(form.method, form.url)]
        kinds = {(form.method, form.url): form for form in reversed(forms)}
        lines = [
            f"{form.method} {form.url} ({', '.join(form.fields)}): {form.button}, as on {form.page}"
            for form in list(kinds.values())[-20:]
        ]
        own = {"kind": "web", "forms": allowed, "documentation": "\n".join([f"get {self._start}", *lines])}
        return super().survey().model_copy(update=own)

    def answer(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Answer:
        if method not in ("get", "post"):
            return super().answer(method, args, kwargs)

        def request(url: object, fields: object = None) -> Answer:
            if not isinstance(url, str) or not isinstance(fields or {}, dict):
                raise QueryError(f"the address must be a string, and the fields a dictionary; {_USAGE}")
            given = (
                {str(name): str(value) for name, value in fields.items()} if isinstance(fields, dict) else {}
            )
            page = self._browser.open(method, url, given)
            page.text = self._masker.text(page.text)
            passages = as_text(page.text, ".md", page.url).passages
            cited = tuple((page.url, number, passage.text) for number, passage in enumerate(passages, 1))
            return Answer(page.model_dump(exclude={"signs"}), passages=cited)

        return dispatch({method: request}, _USAGE, method, args, kwargs)

    def acts(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> bool:
        return method in ("get", "post") and self._browser.acts(
            method, str(args[0] if args else kwargs.get("url"))
        )

    def close(self) -> None:
        self._browser.close()

    def _crawl(self, draft: Path, start: httpx2.URL, most: int) -> list[str]:
        """Copy the site's pages, breadth first. It follows links, and sends no form."""
        waiting, pages, failures = deque([start.raw_path.decode()]), dict[str, Page](), list[str]()
        seen, refused, requests = set(waiting), dict[str, str](), 0
        while waiting and requests < most:
            # A link is judged when its turn comes, since a page that was read meanwhile may have marked it.
            link = waiting.popleft()
            if pages and (why := self._browser.warns_against(link)):
                refused[link] = why
                continue
            requests += 1
            try:
                page = self._browser.open("get", link, {})
            except QueryError as error:
                if not pages:
                    raise InputError(f"Cannot read {start}: {error}.") from None
                failures.append(str(error))
                continue
            pages[page.url] = page
            # This page may link plainly to what another marked.
            cleared = [
                link for link in page.links if link in refused and not self._browser.warns_against(link)
            ]
            for link in cleared:
                del refused[link]
            waiting += [link for link in page.links if link not in seen] + cleared
            seen.update(page.links)
        draft.write_bytes(_PAGES.dump_json(list(pages.values())))
        warnings = [f"{len(failures):,} links were not read. The first: {failures[0]}"] if failures else []
        if refused:
            link, why = next(iter(refused.items()))
            warnings.append(
                f"{len(refused):,} links were not followed, as they may change something. "
                f"The first is {link.partition('?')[0]}: {why}."
            )
        if waiting:
            warnings.append(
                f"Only the first {most:,} pages are searched. `pages` under [access] sets how many."
            )
        return warnings
