"""Opens JupyterLab and built sites in Chromium: pytest browser_tests --site _build/demo/html"""

import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PHONE_VIEWPORT = {"width": 375, "height": 800}


def pytest_addoption(parser):
    parser.addoption("--site", action="append", type=Path, default=[], help="a build's html directory")


def list_pages(site):
    """Return a site's pages. The stubs of skipped pages share a template, so only the first is included."""
    paths = [
        path for path in sorted(site.rglob("*.html")) if not path.relative_to(site).parts[0].startswith("_")
    ]
    stubs = [path for path in paths if "(left out) &#8212;" in path.read_text("utf-8")]
    return [path.relative_to(site).as_posix() for path in paths if path not in stubs[1:]]


def pytest_generate_tests(metafunc):
    sites = metafunc.config.getoption("site")
    if "path" in metafunc.fixturenames:
        pages = [(site, page) for site in sites for page in list_pages(site)]
        metafunc.parametrize(
            ("site", "path"), pages, ids=[f"{site.parent.name}/{page}" for site, page in pages]
        )
    elif "site" in metafunc.fixturenames:
        metafunc.parametrize("site", sites, ids=[site.parent.name for site in sites])


class SiteHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/favicon.ico":
            self.send_response(204)
            self.end_headers()
        else:
            super().do_GET()

    def end_headers(self):
        # The browser logs an error for a request to another origin, and does not send it.
        # Playwright's routing could do the same, but disables the cache.
        self.send_header("Content-Security-Policy", "default-src 'self' 'unsafe-inline' 'unsafe-eval' data:")
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def browser():
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    assert executable, "Install Chromium to run the browser tests."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture(scope="session")
def serve_directory():
    """`serve_directory(directory)` returns its base URL on loopback."""
    servers = []

    @functools.cache
    def start_server(directory):
        server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SiteHandler, directory=directory))
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}/"

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def open_page(browser, serve_directory):
    """`open_page(site, path)` returns the loaded page and its errors. All tests share one tab and its cache."""
    page = browser.new_page(viewport=PHONE_VIEWPORT, reduced_motion="reduce")
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: errors.append(f"script: {error}"))

    def load_page(site, path, viewport=PHONE_VIEWPORT):
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme="light")
        errors.clear()
        page.goto(serve_directory(site) + path)
        page.wait_for_function("document.querySelector('article, #search-results, h1, p')")
        page.evaluate("window.MathJax?.startup?.promise")
        return page, errors

    return load_page
