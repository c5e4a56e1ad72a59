"""Time whole builds and the tests as a user runs them."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from benchmarks.inputs import write_listening_study, write_ratings
from musicrepro.datasets import simulate_piki
from musicrepro.datasets.editions import EDITIONS

ROOT = Path(__file__).parents[1]
BUILD = ["-c", "from musicrepro.cli import app; app()", "build", "--out", "{scratch}/out"]
FEATURES = ["--features", "small.csv", "--features", "large.npz"]
VOTES = ["--votes", "votes.csv", "--answer-code", "0=left", "--answer-code", "1=right", *FEATURES]
PAIRS = ["--pair-ratings", "pairs.csv", "--scale", "distance", *FEATURES]
COMMANDS = {
    **{name: [*BUILD, "--edition", name] for name in EDITIONS if name != "paper"},
    "quick": [*BUILD, "--edition", "listening", "--quick"],
    "vote-report": [*BUILD, *VOTES, "--chapter", "similarity_report"],
    "pair-report": [*BUILD, *PAIRS, "--chapter", "similarity_report"],
    "rating-report": [
        *BUILD,
        "--ratings",
        "ratings.csv",
        "--group-by",
        "genre",
        "--chapter",
        "feedback_report",
    ],
    "large-ratings": [*BUILD, "--ratings", "{scratch}/piki/piki_dataset.csv"],
    "tests": ["-m", "pytest", "--numprocesses", "2", "--dist", "worksteal"],
}


def measure_build(name: str, scale: float, baseline_python: Path | None) -> list[dict]:
    """Run a command with nothing cached or compiled, and a build again with its caches."""
    if edition := EDITIONS.get("listening" if name == "quick" else name):
        edition.fetch_inputs()  # Downloads are not timed.
    pythons = {"this version": Path(sys.executable)}
    if baseline_python and name != "tests":
        pythons["--beside"] = baseline_python
    rows = []
    for version, python in pythons.items():
        with tempfile.TemporaryDirectory() as scratch:
            if name == "large-ratings":  # The size of Piki's largest release.
                simulate_piki.write(Path(scratch), ratings=1_762_502, users=8_896, songs=246_450)
            elif name == "rating-report":
                write_ratings(Path(scratch), round(100_000 * scale))
            elif name.endswith("-report"):
                write_listening_study(Path(scratch), round(2400 * scale))
            for run in ["cold"] if name == "tests" else ["cold", "cached"]:
                rows.append({"version": version, "run": run} | _run_command(name, python, scratch))
    return rows


def _run_command(name: str, python: Path, scratch: str) -> dict[str, float]:
    """Return the wall time, and the peak memory of the whole process tree."""
    environment = os.environ | {"MUSICREPRO_CACHE": f"{scratch}/cache", "NUMBA_CACHE_DIR": f"{scratch}/numba"}
    if python != Path(sys.executable):
        environment.pop("PYTHONPATH", None)
    if name == "tests":
        environment["OPENBLAS_NUM_THREADS"] = "1"  # As in `make test`.
    command = [str(python), *(argument.format(scratch=scratch) for argument in COMMANDS[name])]
    # A background job ignores SIGINT, and the tests of Ctrl-C would wait for their timeout.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    directory = ROOT if name == "tests" else scratch
    start_time = time.perf_counter()
    peak_bytes = 0
    process = psutil.Popen(
        command, cwd=directory, env=environment, stdout=sys.stderr, preexec_fn=restore_sigint
    )
    while True:
        with contextlib.suppress(psutil.TimeoutExpired):
            if exit_code := process.wait(timeout=1):
                raise subprocess.CalledProcessError(exit_code, command)
            return {"seconds": time.perf_counter() - start_time, "peak MB": peak_bytes // 10**6}
        with contextlib.suppress(psutil.Error):
            # The proportional set size counts shared libraries once.
            processes = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_full_info().pss for member in processes))
