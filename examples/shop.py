"""A small shop on loopback, after WebShop (Yao et al. 2022), which scores a purchase against a request.

python examples/shop.py [PRODUCTS.jsonl] [--port 8700]
"""

import argparse
import json
import re
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

Product = dict[str, Any]
_RESULTS = 5
_LISTED = 50


def words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]{2,}", text.lower())}


def reward(bought: Product, chosen: list[str], wanted: Product, request: dict[str, Any]) -> float:
    """The share of the request's attributes and options that are met, less for another kind of thing."""
    described = " ".join([bought["title"], bought["description"], *bought["attributes"]]).lower()
    met = [attribute.lower() in described for attribute in request["attributes"]]
    met += [option.lower() in map(str.lower, chosen) for option in request["options"]]
    if "price" in request:
        met.append((bought["price"] or 0) <= request["price"])
    shared = len(words(bought["title"]) & words(wanted["title"])) / len(words(wanted["title"]))
    same_kind = bought["category_path"] == wanted["category_path"] or shared > 0.2
    return (
        (1.0 if same_kind else 0.5 if shared > 0.1 else 0.1 if shared else 0.0) * sum(met) / max(1, len(met))
    )


class Shop(ThreadingHTTPServer):
    def __init__(self, products: Path, port: int = 0) -> None:
        lines = products.read_text(encoding="utf-8").splitlines()
        self.products: dict[str, Product] = {each["id"]: each for each in map(json.loads, lines)}
        self.orders: list[tuple[Product, list[str]]] = []
        super().__init__(("127.0.0.1", port), _Pages)
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def search(self, query: str) -> list[Product]:
        def score(product: Product) -> int:
            return sum(len(words(query) & words(str(product[part]))) for part in ("title", "attributes"))

        return [
            each for each in sorted(self.products.values(), key=score, reverse=True)[:_RESULTS] if score(each)
        ]

    def score(self, order: int, request: dict[str, Any]) -> float:
        """`request` has the `product` that was meant, `attributes`, `options` and maybe a `price`."""
        return reward(*self.orders[order - 1], self.products[request["product"]], request)


class _Pages(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        url, shop = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        if url.path == "/":
            form = '<form action="/search"><input name="q"><button>Search</button></form>'
            self._show("Shop", f'{form}<a href="/all">All products</a>')
        elif url.path == "/search":
            self._show("Results", _listing(shop.search(query.get("q", ""))))
        elif url.path == "/all":
            start = int(query["from"]) if query.get("from", "").isdecimal() else 0
            rest = list(shop.products.values())[start:]
            more = f'<a href="/all?from={start + _LISTED}">Next</a>' if len(rest) > _LISTED else ""
            self._show("All products", _listing(rest[:_LISTED]) + more)
        elif product := shop.products.get(unquote(url.path.removeprefix("/product/"))):
            self._show(product["title"], _product(product))
        else:
            self._show("There is no such page", "", 404)

    def do_POST(self) -> None:
        sent = dict(parse_qsl(self.rfile.read(int(self.headers.get("content-length", 0))).decode()))
        shop = self.server
        if self.path == "/score":
            try:
                self._show(f"Reward {shop.score(int(sent['order']), json.loads(sent['request'])):.2f}", "")
            except (LookupError, ValueError, TypeError):
                self._show("Send an order's number and a request in JSON", "", 400)
        elif self.path != "/buy" or not (product := shop.products.get(sent.get("product", ""))):
            self._show("There is no such product", "", 404)
        elif unset := [name for name, choices in product["options"].items() if sent.get(name) not in choices]:
            self._show(f"Choose one {unset[0]} of those offered", "", 400)
        else:
            shop.orders.append((product, chosen := [sent[name] for name in product["options"]]))
            bought = escape(", ".join([product["title"], *chosen]))
            self._show(f"Order {len(shop.orders)}", f"<p>You bought {bought}.</p>")

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged."""

    def _show(self, title: str, body: str, status: int = 200) -> None:
        page = f"<!doctype html><title>{escape(title)}</title><h1>{escape(title)}</h1>{body}".encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


def _listing(products: list[Product]) -> str:
    links = (f'<a href="/product/{quote(each["id"])}">{escape(each["title"])}</a>' for each in products)
    return f"<nav>{'<br>'.join(links)}</nav>"


def _select(name: str, choices: list[str]) -> str:
    options = "".join(f'<option value="{escape(each)}">{escape(each)}</option>' for each in choices)
    return f'<select name="{escape(name)}">{options}</select>'


def _product(product: Product) -> str:
    selects = (_select(name, choices) for name, choices in product["options"].items())
    price = f"It costs ${product['price']:.2f}. " if product["price"] else ""
    features = f"It is {escape(', '.join(product['attributes']))}." if product["attributes"] else ""
    return (
        f"<p>{price}{features}</p><p>{escape(product['description'])}</p>"
        '<form action="/buy" method="post">'
        f'<input type="hidden" name="product" value="{escape(product["id"])}">'
        f"{''.join(selects)}<button>Buy</button></form>"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("products", type=Path, nargs="?", default=Path(__file__).with_name("products.jsonl"))
    parser.add_argument("--port", type=int, default=8700)
    given = parser.parse_args()
    with Shop(given.products, given.port) as server:
        print(f"The shop is at {server.url}", flush=True)
        server.serve_forever()
