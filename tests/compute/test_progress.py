import re
import time

import pytest

from musicrepro.compute import progress
from musicrepro.compute.progress import in_worker, track_progress


@pytest.fixture
def short_intervals(monkeypatch):
    monkeypatch.setitem(progress.DEFAULT_OPTIONS, "delay", 0.01)
    monkeypatch.setitem(progress.DEFAULT_OPTIONS, "mininterval", 0)


def run_slow_loop():
    for _ in track_progress(range(3), "Fitting"):
        time.sleep(0.02)


def test_fast_loop_is_silent(capsys):
    assert list(track_progress("abc", "Spelling")) == list("abc")
    assert capsys.readouterr() == ("", "")


def test_slow_loop_shows_count_and_remaining_time_and_clears_them(short_intervals, capsys):
    run_slow_loop()
    stderr = capsys.readouterr().err
    assert re.search(r"\rFitting: 2/3 \[\d\d:\d\d<\d\d:\d\d\]", stderr)
    assert re.search(r"\r +\r$", stderr)


def test_worker_is_silent(short_intervals, capsys):
    with in_worker.set(True):
        run_slow_loop()
    assert capsys.readouterr() == ("", "")
