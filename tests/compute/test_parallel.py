import os
import subprocess
import sys
import traceback
import warnings
from dataclasses import replace

import joblib
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from musicrepro.compute.parallel import parallel_map
from musicrepro.datasets.editions import own_edition
from musicrepro.datasets.examples import write_examples
from musicrepro.datasets.own_methods import locate_plugin_error, read_methods
from musicrepro.errors import InputError
from musicrepro.similarity import PAPER_METHODS, evaluate

METHOD_SOURCE = """
class FirstFeature:
    def fit(self, points):
        return self

    def predict(self, points):
        anchor, near, far = points[:, :, 0].T
        return {sign}(abs(anchor - far) - abs(anchor - near))

LEARNERS = {{"Mine": FirstFeature()}}
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("MUSICREPRO_CACHE", str(tmp_path / "cache"))
    write_examples(tmp_path)
    study = own_edition(tmp_path / "votes.csv", tmp_path / "features.csv").study()
    return replace(study, folds=replace(study.folds, n_splits=4, n_repeats=1))


def test_convergence_warning_raises_despite_filters():
    with warnings.catch_warnings(action="ignore"), pytest.raises(ConvergenceWarning):
        parallel_map(warnings.warn, [("not converged", ConvergenceWarning)])


def test_task_has_one_blas_thread():
    assert {
        pool["num_threads"] for pool in parallel_map(threadpool_info, [()])[0] if pool["user_api"] == "blas"
    } == {1}


@pytest.mark.parametrize("jobs", ["many", "0"])
def test_invalid_job_count_raises_input_error(monkeypatch, jobs):
    monkeypatch.setenv("MUSICREPRO_JOBS", jobs)
    with pytest.raises(InputError, match="MUSICREPRO_JOBS"):
        parallel_map(abs, [(1,)])


def test_results_match_across_job_counts_and_dask(study, tmp_path, monkeypatch):
    def compute_scores(name, jobs):
        monkeypatch.setenv("MUSICREPRO_CACHE", str(tmp_path / name))
        monkeypatch.setenv("MUSICREPRO_JOBS", jobs)
        results = [
            evaluate(study, method).scores.drop(columns="seconds") for method in PAPER_METHODS.values()
        ]
        return np.array(results).tolist()

    expected = compute_scores("one", "1")
    assert compute_scores("two", "2") == expected
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client, joblib.parallel_config("dask"):
        assert compute_scores("dask", "-1") == expected
        assert set(parallel_map(os.getpid, [()] * 4)) <= set(client.run(os.getpid).values())


def test_workers_run_current_version_of_method_file(study, tmp_path, monkeypatch):
    monkeypatch.setenv("MUSICREPRO_JOBS", "2")
    scores = []
    for sign in "+-":
        (tmp_path / "mine.py").write_text(METHOD_SOURCE.format(sign=sign))
        scores.append(
            evaluate(study, read_methods(tmp_path / "mine.py")["LEARNERS"]["Mine"]).scores.test_tossed
        )
    assert scores[0].mean() > 55
    assert np.allclose(scores[0] + scores[1], 100)


def test_worker_error_names_user_method_and_line(study, tmp_path, monkeypatch):
    monkeypatch.setenv("MUSICREPRO_JOBS", "2")
    (path := tmp_path / "mine.py").write_text(METHOD_SOURCE.format(sign="1 / 0 * "))
    with pytest.raises(ZeroDivisionError) as caught:
        evaluate(study, read_methods(path)["LEARNERS"]["Mine"])
    trace = "".join(traceback.format_exception(caught.value))
    assert locate_plugin_error(path, trace) == f"Your method 'Mine' failed in {path}, line 8"


BLOCKING_SCRIPT = """
from musicrepro.compute.parallel import parallel_map
parallel_map(exec, [("import os, time; os.write(1, b'%d ' % os.getpid()); time.sleep(600)",)] * 2)
"""


def test_workers_exit_when_parent_is_killed(monkeypatch):
    monkeypatch.setenv("MUSICREPRO_JOBS", "2")
    with subprocess.Popen([sys.executable, "-c", BLOCKING_SCRIPT], stdout=subprocess.PIPE) as parent:
        output = b""
        while len(output.split()) < 2 and parent.poll() is None:
            output += parent.stdout.read1()
        workers = [psutil.Process(int(pid)) for pid in output.split()]
        parent.kill()
    _, survivors = psutil.wait_procs(workers, timeout=5)
    assert len(workers) == 2
    assert [process for process in survivors if process.status() != psutil.STATUS_ZOMBIE] == []
