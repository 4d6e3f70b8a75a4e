"""Sites on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from examples.shop import Shop

PRODUCTS = Path(__file__).parents[1] / "examples" / "products.jsonl"
BRISK = {"requests_a_second": 1000.0}


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


def shop():
    return serving(Shop(PRODUCTS))


def site(pages, headers=()):
    """A page is its HTML, or a status and a location. The server's `asked` lists the requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            page = pages.get(self.path, (404, ""))
            self.send_response(200 if isinstance(page, str) else page[0])
            self.send_header(
                *(("Content-Type", "text/html") if isinstance(page, str) else ("Location", page[1]))
            )
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(page.encode() if isinstance(page, str) else b"")

        do_HEAD = do_POST = do_GET

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}/"
    return serving(server)
