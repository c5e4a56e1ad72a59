import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate

import pytest

from musicrepro.datasets import cm100k, download, magnatagatune, musicseer, piki
from musicrepro.datasets.download import RemoteFile, fetch_file
from musicrepro.errors import InputError

CONTENT = bytes(range(256)) * 1000
CHUNK = 16_000


@pytest.fixture(autouse=True)
def sleep_calls(monkeypatch):
    """The arguments of the mocked calls to sleep."""
    monkeypatch.setattr(download, "CHUNK_BYTES", CHUNK)
    calls = []
    monkeypatch.setattr(download, "sleep", calls.append)
    return calls


@pytest.fixture
def partial(empty_data_directory):
    (empty_data_directory / "set").mkdir(parents=True)
    return empty_data_directory / "set" / "a.bin.partial"


@pytest.fixture
def file(loopback, empty_data_directory):
    loopback.files["a.bin"] = CONTENT
    return RemoteFile("set/a.bin", loopback.get_url("a.bin"), hashlib.sha256(CONTENT).hexdigest())


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in [directory, *directory.rglob("*")]}


def test_fetch_downloads_once_and_then_only_reads_cache(file, loopback, empty_data_directory):
    path = fetch_file(file)
    assert path == empty_data_directory / "set" / "a.bin"
    assert path.read_bytes() == CONTENT
    assert list(path.parent.iterdir()) == [path]
    before = get_modification_times(empty_data_directory)
    assert fetch_file(file) == path
    assert get_modification_times(empty_data_directory) == before
    assert loopback.requests == ["a.bin"]


def test_fetch_verifies_git_blob_id(file, loopback):
    file = replace(file, checksum="ce013625030ba8dba906f756967f9e9ca394464a")  # echo hello | git hash-object
    with pytest.raises(InputError, match="altered"):
        fetch_file(file)
    loopback.files["a.bin"] = b"hello\n"
    assert fetch_file(file).read_bytes() == b"hello\n"


@pytest.mark.parametrize(
    ("corrupt_server", "cause"),
    [
        (lambda server: server.files.clear(), "404"),
        (lambda server: server.files.update({"a.bin": CONTENT[:-1]}), "incomplete or altered"),
        (lambda server: server.files.update({"a.bin": CONTENT[::-1]}), "incomplete or altered"),
    ],
    ids=["absent", "truncated", "altered"],
)
def test_bad_download_fails_without_retry_and_is_not_cached(file, loopback, partial, corrupt_server, cause):
    corrupt_server(loopback)
    with pytest.raises(InputError, match=cause) as error:
        fetch_file(file)
    assert file.url in str(error.value)
    assert str(partial.with_suffix("")) in str(error.value)
    assert (loopback.offsets, partial.exists()) == ([0], False)

    loopback.files = {"a.bin": CONTENT}
    assert fetch_file(file).read_bytes() == CONTENT


def test_download_resumes_while_attempts_make_progress(file, loopback, sleep_calls):
    loopback.disconnect_after["a.bin"] = CHUNK
    assert fetch_file(file).read_bytes() == CONTENT
    assert loopback.offsets == list(range(0, len(CONTENT), CHUNK))
    assert len(sleep_calls) == len(loopback.offsets) - 1 > len(download.RETRY_DELAYS_SECONDS)


def test_outage_is_retried_with_backoff(file, loopback, partial, sleep_calls):
    partial.write_bytes(CONTENT[:500])
    loopback.queued_responses = [
        (status, {"Content-Type": "text/html"}, b"") for status in (503, 429, 200, 502)
    ]
    assert fetch_file(file).read_bytes() == CONTENT
    assert (loopback.offsets, sum(sleep_calls)) == ([500] * 5, 1 + 2 + 4 + 8)


@pytest.mark.parametrize(("partial_size", "min_wait", "max_wait"), [(0, 1, 10), (500, 300, 600)])
def test_long_outage_fails_and_keeps_partial_file(
    file, loopback, partial, sleep_calls, partial_size, min_wait, max_wait
):
    partial.write_bytes(CONTENT[:partial_size])
    loopback.queued_responses = [(503, {}, b"")] * 99
    with pytest.raises(InputError, match=r"503.*\nRun again to resume"):
        fetch_file(file)
    assert min_wait <= sum(sleep_calls) <= max_wait
    assert partial.read_bytes() == CONTENT[:partial_size]


@pytest.mark.parametrize(
    ("status", "headers", "expected_wait"),
    [(429, {"Retry-After": 60}, 300), (403, {"Retry-After": 60}, 300), (429, {"Retry-After": "soon"}, 30)],
)
def test_rate_limit_is_waited_out(file, loopback, sleep_calls, status, headers, expected_wait):
    loopback.queued_responses = [(status, headers, b"")] * 5
    assert fetch_file(file).read_bytes() == CONTENT
    assert sum(sleep_calls) == expected_wait


def test_retry_after_may_be_date(file, loopback, sleep_calls):
    loopback.queued_responses = [(503, {"Retry-After": formatdate(time.time() + 600, usegmt=True)}, b"")]
    assert fetch_file(file).read_bytes() == CONTENT
    assert 500 < sum(sleep_calls) <= 600


def test_retry_after_beyond_limit_fails_without_waiting(file, loopback, sleep_calls):
    loopback.queued_responses = [(429, {"Retry-After": 86400}, b"")]
    with pytest.raises(InputError, match="Retry-After: 86400"):
        fetch_file(file)
    assert not sleep_calls


@pytest.mark.parametrize(
    ("response", "expected_size"),
    [
        ((200, {"Content-Type": "text/plain", "Content-Length": 6}, b"outage"), 500),
        ((200, {}, CONTENT[:100]), 500),
        ((206, {"Content-Range": "bytes 500-255999/256000"}, CONTENT[500:900]), 900),
        ((206, {"Content-Range": "bytes 500-899/256000", "Content-Length": 400}, CONTENT[500:900]), 900),
        ((206, {"Content-Range": "bytes 500-899/*"}, CONTENT[500:900]), 900),
        ((206, {"Content-Range": "bytes 0-399/256000"}, CONTENT[:400]), 500),
    ],
    ids=["outage notice", "truncated 200", "truncated 206", "short 206", "unknown total", "other range"],
)
def test_incomplete_response_keeps_partial_file(file, loopback, partial, response, expected_size):
    partial.write_bytes(CONTENT[:500])
    loopback.queued_responses = [response] * 20
    with pytest.raises(InputError, match="Run again to resume"):
        fetch_file(file)
    assert partial.read_bytes() == CONTENT[:expected_size]
    loopback.queued_responses.clear()
    assert fetch_file(file).read_bytes() == CONTENT
    assert loopback.offsets[-1] == expected_size
    assert [path.name for path in partial.parent.iterdir()] == ["a.bin"]


@pytest.mark.parametrize(("size", "expected_offsets"), [(900, [0, 900]), (len(CONTENT), [0])])
def test_response_without_length_is_resumed_if_truncated(file, loopback, size, expected_offsets):
    loopback.queued_responses = [(200, {}, CONTENT[:size])]
    assert fetch_file(file).read_bytes() == CONTENT
    assert loopback.offsets == expected_offsets


def test_server_without_ranges_restarts_with_bounded_retries(file, loopback):
    loopback.supports_ranges = False
    loopback.disconnect_after["a.bin"] = 2 * CHUNK
    with pytest.raises(InputError, match="Connection broken"):
        fetch_file(file)
    loopback.disconnect_after.clear()
    loopback.offsets.clear()
    assert fetch_file(file).read_bytes() == CONTENT
    assert loopback.offsets == [2 * CHUNK]


@pytest.mark.parametrize(
    ("partial_content", "expected_offsets"),
    [(CONTENT, [len(CONTENT)]), (b"corrupt", [7, 0]), (CONTENT + b"!", [len(CONTENT) + 1, 0])],
    ids=["whole", "corrupt", "too long"],
)
def test_checksum_validates_partial_file_of_earlier_run(
    file, loopback, partial, partial_content, expected_offsets
):
    partial.write_bytes(partial_content)
    assert fetch_file(file).read_bytes() == CONTENT
    assert loopback.offsets == expected_offsets


def test_altered_file_restarts_only_once(file, loopback):
    loopback.files["a.bin"] = CONTENT[::-1]
    loopback.disconnect_after["a.bin"] = 8 * CHUNK
    with pytest.raises(InputError, match="incomplete or altered"):
        fetch_file(file)
    assert loopback.offsets == [0, 8 * CHUNK] * 2


def test_interrupt_keeps_partial_file(file, loopback, monkeypatch):
    def interrupt(bar, byte_count):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(download.ProgressBar, "update", interrupt)
        fetch_file(file)
    assert fetch_file(file).read_bytes() == CONTENT
    assert loopback.offsets == [0, CHUNK]


def test_concurrent_callers_share_one_download(file, loopback):
    with ThreadPoolExecutor(4) as pool:
        assert [path.read_bytes() for path in pool.map(fetch_file, [file] * 4)] == [CONTENT] * 4
    assert loopback.offsets == [0]


def test_altered_cached_file_is_rejected_and_kept(file, loopback, empty_data_directory):
    path = empty_data_directory / file.path
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(InputError, match=f"not the expected file.*{file.checksum}.*{file.url}"):
        fetch_file(file)
    assert path.read_text() == "mine"
    assert not loopback.requests


def test_unwritable_cache_raises_input_error(file, empty_data_directory):
    empty_data_directory.write_text("a file where the directory should be")
    with pytest.raises(InputError, match="To supply the file by hand"):
        fetch_file(file)


@pytest.mark.parametrize("source", [cm100k, magnatagatune, musicseer, piki])
def test_reader_names_missing_file_without_downloading(source, tmp_path):
    with pytest.raises(InputError, match=r"is missing\. Run `musicrepro fetch`, or save https://"):
        source.read(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("real_file", [*cm100k.FILES, *musicseer.FILES], ids=lambda file: file.path)
def test_checksums_match_real_files(real_file, downloaded):
    assert download.hash_file(downloaded(real_file.path)) == real_file.checksum
