"""A page as its text, its links and its forms."""

from contextlib import suppress

import httpx2
from bs4 import BeautifulSoup, Tag
from pydantic import BaseModel

from evolve.sources.protocol import Form
from evolve.sources.text.rich import html_text


class Page(BaseModel):
    url: str
    """From the path on, as are those of its links and forms."""
    text: str
    links: dict[str, str] = {}
    """The words of each address on the same origin."""
    forms: list[Form] = []


def read_page(soup: BeautifulSoup, url: httpx2.URL) -> Page:
    def local(address: object) -> str:
        with suppress(httpx2.InvalidURL, ValueError):
            base = url.join(str(soup.base.get("href", ""))) if soup.base else url
            target = base.join(str(address).strip())
            if (target.scheme, target.netloc) == (url.scheme, url.netloc):
                # Two slashes at the start of a path would read as a host.
                return "/" + target.raw_path.decode().lstrip("/")
        return ""

    here, links = local(url), dict[str, str]()
    for link in soup.select("a[href]"):
        if (address := local(link["href"])) and address != here:
            links[address] = links.get(address) or link.get_text(" ", strip=True)
    forms = [
        _form(form, here, address)
        for form in soup.select("form")
        if (address := local(form.get("action") or url))
    ]
    try:
        return Page(url=here, text=html_text(soup), links=links, forms=forms)
    except RecursionError:
        return Page(url=here, text=soup.get_text("\n", strip=True), links=links, forms=forms)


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
