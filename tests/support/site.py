"""A built site in real Chromium, for the benchmark and the browser tests."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from mimetypes import guess_type
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from playwright.sync_api import sync_playwright

from tests.support.jupyterlab import find_chromium

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}


class Site(NamedTuple):
    """`sent` has the path and compressed size of each response in the latest visit."""

    address: str
    browser: Any
    sent: list[tuple[str, int]]

    @contextmanager
    def page(self, name: str, viewport: dict[str, int] = DESKTOP, **options: Any) -> Iterator[Any]:
        """A first visit. No script may fail, no file be missing, and no other host be asked."""
        faults: list[str] = []
        self.sent.clear()
        own = self.address, "data:", "blob:"
        options["reduced_motion"] = "reduce"  # or every click waits for a smooth scroll
        with self.browser.new_context(viewport=viewport, **options) as context:
            context.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
            context.on("response", lambda r: r.ok or faults.append(f"{r.status} {r.url}"))
            context.on("weberror", lambda error: faults.append(error.error.stack))
            page = context.new_page()
            page.set_default_timeout(30_000)
            page.goto(self.address + name)
            yield page
        assert not faults, faults

    def settled_bytes(self, page: Any) -> int:
        """What this visit has been sent, once the page stops asking."""
        count = -1
        while count < (count := len(self.sent)):
            page.wait_for_timeout(500)
        return sum(compressed for _, compressed in self.sent)


@contextmanager
def served(folder: Path) -> Iterator[Site]:
    """Serve it as GitHub Pages does, compressed and below a path, to a browser with no network."""
    sent: list[tuple[str, int]] = []
    compressed = lru_cache(None)(lambda content: gzip.compress(content, 6))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path = folder / unquote(urlsplit(self.path).path).removeprefix("/course/").lstrip("/")
            if not path.is_file():
                return self.send_error(404)
            body = compressed(path.read_bytes())
            sent.append((self.path, len(body)))
            self.send_response(200)
            self.send_header("Content-Type", guess_type(path)[0] or "application/octet-stream")
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, sync_playwright() as playwright:
        Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=[offline])
        try:
            yield Site(f"http://127.0.0.1:{server.server_port}/course/", browser, sent)
        finally:
            browser.close()
            server.shutdown()
