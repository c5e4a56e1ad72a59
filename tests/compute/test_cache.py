import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import musicrepro
from musicrepro.compute import cache
from musicrepro.compute.cache import Call, cached
from musicrepro.compute.parallel import parallel_map
from musicrepro.similarity import MLR, RDNN


@cached
def get_run_id(*arguments):
    """Return a value that differs unless the result comes from the cache."""
    return os.urandom(100)


class ExternalModel(MLR):
    pass


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MUSICREPRO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_key_depends_on_data_and_parameters():
    run_id = get_run_id(np.ones(3), MLR(C=1.0))
    assert get_run_id(np.ones(3), MLR(C=1.0)) == run_id
    assert get_run_id(np.ones(3), MLR(C=2.0)) != run_id
    assert get_run_id(np.zeros(3), MLR(C=1.0)) != run_id


@pytest.mark.parametrize("argument", [ExternalModel(), RDNN(random_state=None), np.random.default_rng(0)])
def test_external_or_unseeded_argument_bypasses_cache(argument, cache_directory):
    assert get_run_id(argument) != get_run_id(argument)
    assert not cache_directory.exists()


@pytest.mark.parametrize(
    "corrupt",
    [lambda content: content[:80], lambda _: b"", lambda content: content[:80] + b"altered" + content[87:]],
    ids=["truncated", "empty", "altered"],
)
def test_corrupt_result_is_recomputed(corrupt):
    first_id = get_run_id()
    path = Call(get_run_id, (), {}).result_path
    path.write_bytes(corrupt(path.read_bytes()))
    second_id = get_run_id()
    assert second_id[:10] != first_id[:10]
    assert get_run_id() == second_id


def test_unwritable_cache_is_skipped(cache_directory):
    cache_directory.touch()  # a file in place of the directory also stops root
    assert len(set(parallel_map(get_run_id, [(), ()]))) == 2


@pytest.mark.parametrize(
    ("limit", "value", "expected_ages"),
    [("MAX_CACHE_BYTES", 350, [1, 2]), ("MAX_IDLE_TIME", timedelta(days=1.5), [1])],
)
def test_pruning_deletes_least_recently_used_results(
    cache_directory, monkeypatch, limit, value, expected_ages
):
    calls_by_age = {age: Call(get_run_id, (age,), {}) for age in (1, 2, 3)}
    for age, call in calls_by_age.items():
        call.run()
        os.utime(call.result_path, (time.time() - age * 86400,) * 2)
    user_file = cache_directory / ("0" * 32) / "output.pkl"
    user_file.parent.mkdir()
    user_file.write_bytes(bytes(1000))
    os.utime(user_file, (0, 0))
    monkeypatch.setattr(cache, limit, value)
    cache._prune_store.cache_clear()
    get_run_id()
    assert [age for age, call in calls_by_age.items() if call.is_stored()] == expected_ages
    assert user_file.exists()


def test_parallel_map_computes_each_key_once(monkeypatch):
    hashed_values = []
    hash_value = cache.joblib.hash
    monkeypatch.setattr(cache.joblib, "hash", lambda value: hashed_values.append(value) or hash_value(value))
    stored_id = get_run_id(1)
    hashed_values.clear()
    assert parallel_map(get_run_id, [(0,), (1,), (2,)])[1] == stored_id
    assert len(hashed_values) == 3


def test_task_locked_elsewhere_does_not_block_other_tasks():
    with ThreadPoolExecutor(1) as executor, FileLock(Call(get_run_id, (0,), {}).lock_path):
        future = executor.submit(parallel_map, get_run_id, [(0,), (1,)])
        deadline = time.monotonic() + 30
        while not Call(get_run_id, (1,), {}).is_stored():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert not future.done()
    assert future.result() == [get_run_id(0), get_run_id(1)]


EDITING_SCRIPT = """
import sys
from pathlib import Path
from musicrepro.experiment import get_values

source = Path("musicrepro/experiment.py")
original = source.read_text()
if sys.argv[1:] == ["edit"]:
    source.write_text(original.replace("83.1", "100 - 83.1"))
print(get_values())
source.write_text(original)
"""
EXPERIMENT_MODULE = """
from musicrepro.compute.cache import cached
from musicrepro.compute.parallel import parallel_map

def get_value():
    return round(83.1, 1)

@cached
def get_values():
    return parallel_map(get_value, [(), ()])
"""


def test_source_edit_at_runtime_stores_no_result(tmp_path, cache_directory):
    shutil.copytree(Path(musicrepro.__file__).parent, tmp_path / "musicrepro")
    (tmp_path / "musicrepro/experiment.py").write_text(EXPERIMENT_MODULE)

    def run_script(jobs, *arguments):
        command = [sys.executable, "-c", EDITING_SCRIPT, *arguments]
        environment = os.environ | {"MUSICREPRO_JOBS": jobs}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    edited = run_script("2", "edit")
    assert edited.stdout == "[83.1, 83.1]\n"
    assert "Restart Python" in edited.stderr
    assert not list(cache_directory.rglob("*.pkl"))
    assert run_script("1").stdout == "[83.1, 83.1]\n"
    assert list(cache_directory.rglob("*.pkl"))
