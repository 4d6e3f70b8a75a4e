"""A page as its text, its links and its forms."""

from contextlib import suppress

import httpx2
from bs4 import BeautifulSoup, Tag
from pydantic import BaseModel

from evolve.sources.protocol import Form
from evolve.sources.text.rich import html_text
from evolve.sources.web.signs import Sign, is_nofollow_page, sign_of


class Page(BaseModel):
    """What is kept of one page."""

    url: str
    """The path and the query. Its links and forms have their addresses in the same form."""
    text: str
    links: dict[str, str] = {}
    """The text of each link that stays on the origin, by its address."""
    signs: dict[str, set[Sign]] = {}
    """How the links to each address are marked."""
    forms: list[Form] = []


def read_page(soup: BeautifulSoup, url: httpx2.URL, headers: httpx2.Headers) -> Page:
    def local(address: object) -> str:
        with suppress(httpx2.InvalidURL, ValueError):
            base = url.join(str(soup.base.get("href", ""))) if soup.base else url
            target = base.join(str(address).strip())
            if (target.scheme, target.netloc) == (url.scheme, url.netloc):
                # Two slashes at the start of a path would read as a host.
                return "/" + target.raw_path.decode().lstrip("/")
        return ""

    page, nofollow = Page(url=local(url), text=""), is_nofollow_page(soup, headers)
    for link in soup.select("a[href]"):
        if (address := local(link["href"])) and address != page.url:
            page.links[address] = page.links.get(address) or link.get_text(" ", strip=True)
            page.signs.setdefault(address, set()).add(sign_of(link, nofollow))
    page.forms = [
        _form(form, page.url, address)
        for form in soup.select("form")
        if (address := local(form.get("action") or url))
    ]
    try:
        page.text = html_text(soup)
    except RecursionError:
        page.text = soup.get_text("\n", strip=True)
    return page


def _form(form: Tag, page: str, url: str) -> Form:
    fields: dict[str, str | list[str]] = {}
    for field in form.select("[name]:is(input, select, textarea):not([disabled])"):
        name, kind, value = (
            str(field["name"]),
            str(field.get("type", "")).lower(),
            str(field.get("value", "")),
        )
        if field.name == "select":
            fields[name] = [
                str(each.get("value", each.get_text(strip=True))) for each in field.select("option")
            ]
        elif kind in ("radio", "checkbox"):
            earlier = fields.get(name)
            fields[name] = [
                *(earlier if isinstance(earlier, list) else [""] * (kind == "checkbox")),
                value or "on",
            ]
        elif kind not in ("submit", "button", "reset", "image", "file"):
            fields[name] = value or field.get_text()
    button = form.select_one("button, input[type=submit]")
    label = button and (button.get_text(" ", strip=True) or str(button.get("value", "")))
    is_post = str(form.get("method", "")).lower() == "post"
    return Form(
        page=page, url=url, method="post" if is_post else "get", button=label or "Submit", fields=fields
    )
