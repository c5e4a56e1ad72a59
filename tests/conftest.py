import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """Run the slow whole-book tests first, so that no worker idles at the end."""
    items.sort(key=lambda item: item.path.name != "test_editions.py")
    # In pyproject.toml, this would keep the workers waiting while their parent imports scikit-learn.
    config.addinivalue_line("filterwarnings", "error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUSICREPRO_CACHE", str(tmp_path_factory.mktemp("experiments")))
        patch.setenv("MUSICREPRO_JOBS", "1")
        yield


@pytest.fixture(scope="session")
def downloaded():
    """`downloaded("cm100k/data.txt")` returns the path of that real file. Tests never download."""

    def get_path(name):
        from musicrepro.datasets.download import get_data_directory

        path = Path(get_data_directory(), name)
        if not path.exists():
            message = f"{name} has not been downloaded: see `musicrepro fetch`"
            # A push must not depend on MagnaTagATune's server. The paper workflow runs those tests.
            if os.environ.get("CI") and "magnatagatune" not in name:
                pytest.fail(message)
            pytest.skip(message)
        return path

    return get_path


class LoopbackServer(ThreadingHTTPServer):
    """Serves `files[name]` at `get_url(name)`.

    Attributes:
        disconnect_after: For a name, the number of bytes after which the connection is closed.
        queued_responses: The (status, headers, body) that answer the next requests.
        offsets: The first byte that each request asked for.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.files = {}
        self.disconnect_after = {}
        self.queued_responses = []
        self.supports_ranges = True
        self.requests = []
        self.offsets = []
        self.posted_bodies = []

    def get_url(self, name):
        return f"http://127.0.0.1:{self.server_port}/{name}"

    def serve_directory(self, directory):
        """Serve every file below `directory`, under its relative path."""
        paths = [path for path in directory.rglob("*") if path.is_file()]
        self.files |= {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/")
        offset = int(self.headers.get("Range", "0").strip("bytes=-"))
        self.server.requests.append(name)
        self.server.offsets.append(offset)
        if self.server.queued_responses:
            status, headers, body = self.server.queued_responses.pop(0)
        else:
            status, headers, body = self.get_file_response(name, offset if self.server.supports_ranges else 0)
        self.send_response(status)
        for header, value in headers.items():
            self.send_header(header, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.server.posted_bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()

    def get_file_response(self, name, offset):
        if name not in self.server.files:
            return 404, {}, b""
        content = self.server.files[name]
        if offset >= len(content) > 0:
            return 416, {}, b""
        headers = {"Content-Length": len(content) - offset}
        if offset:
            headers["Content-Range"] = f"bytes {offset}-{len(content) - 1}/{len(content)}"
        return 206 if offset else 200, headers, content[offset:][: self.server.disconnect_after.get(name)]

    def log_message(self, *args):
        pass


@pytest.fixture
def loopback(monkeypatch):
    """A running `LoopbackServer`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with LoopbackServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def empty_data_directory(tmp_path, monkeypatch):
    """Point the download cache at a directory that does not exist yet."""
    monkeypatch.setenv("MUSICREPRO_DATA", str(tmp_path / "downloads"))
    return tmp_path / "downloads"
