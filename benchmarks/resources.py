"""Time and memory of single calls beside their peers, each in a new process."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[1]
MIN_SIZE = 20
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Case:
    """One call to measure.

    Attributes:
        title: The label, with a field for ``size``.
        name: Selects ``prepare_<name>`` in `cases` or `study_cases`.
        size: Its first argument, which ``--scale`` multiplies.
        arguments: Its other arguments.
        single_threaded: Whether the environment limits BLAS and OpenMP to one thread.
        repeats: The best time of this many calls is reported.
        has_baseline: Whether ``--beside`` measures the other version too.
    """

    title: str
    name: str
    size: int
    arguments: dict = field(default_factory=dict)
    single_threaded: bool = False
    repeats: int = 1
    has_baseline: bool = False


def _compare_thread_counts(title: str, name: str, size: int, **arguments) -> list[Case]:
    return [
        Case(f"{title}, default threads", name, size, arguments, repeats=3, has_baseline=True),
        Case(f"{title}, one thread", name, size, arguments, single_threaded=True, repeats=3),
    ]


def _compare_with_peer(title: str, peer: str, name: str, size: int, **arguments) -> list[Case]:
    peer_arguments = arguments | {f"use_{peer.replace('-', '_')}": True}
    return [Case(title, name, size, arguments), Case(f"the same with {peer}", name, size, peer_arguments)]


SUITES = {
    "threads": [
        *_compare_thread_counts(
            "MLR(C=0.1).fit, {size:,} × 85",
            "learner_fit",
            774,
            learner="MLR",
            feature_count=85,
            item_count=1000,
            C=0.1,
        ),
        *_compare_thread_counts(
            "VoteMetric.fit, {size:,} × 85",
            "learner_fit",
            774,
            learner="VoteMetric",
            feature_count=85,
            item_count=1000,
        ),
        *_compare_thread_counts("WRMF.fit, {size:,} ratings", "recommender_fit", 100_000, recommender="WRMF"),
    ],
    "top-k": [
        *_compare_with_peer(
            "recommend_batch, {size:,} users, 20 factors", "implicit", "top_k", 100_000, factors=20
        ),
        *_compare_with_peer(
            "recommend_batch, {size:,} users, 64 factors", "implicit", "top_k", 100_000, factors=64
        ),
    ],
    "read-features": _compare_with_peer("read_features, {size:,} × 1,024", "pandas", "read_features", 10_000),
    "read-votes": [
        Case("read_votes, {size:,} rows, short ids", "read_votes", 500_000, {"max_id_length": 3}),
        Case(
            "the same with one id of 120 characters",
            "read_votes",
            500_000,
            {"max_id_length": 120},
            has_baseline=True,
        ),
        Case("the same with one id of 300 characters", "read_votes", 500_000, {"max_id_length": 300}),
    ],
    "evaluate": [Case("feedback.evaluate, {size:,} users, 5 splits", "evaluate", 400_000)],
    "distances": [
        *_compare_with_peer(
            "pairwise, {size:,} items", "scikit-learn", "distance", 20_000, method="pairwise"
        ),
        *_compare_with_peer(
            "find_neighbours, {size:,} items", "scikit-learn", "distance", 20_000, method="find_neighbours"
        ),
    ],
    "audio": [
        Case("read_audio, {size:,} s of stereo MP3", "read_audio", 600),
        Case("read_audio rejects seven hours of FLAC", "reject_audio", 1),
    ],
    "studies": [
        *(
            Case(f"{function}, {{size:,}} trials", "vote_analysis", size, {"function": function})
            for function in (
                "read_votes",
                "read_pair_ratings",
                "compute_listener_agreement",
                "compare_listener_groups",
                "estimate_noise_ceiling",
                "design_trials",
                "estimate_detectable_gain",
                "Study.splits",
                "learn_distance",
            )
            for size in (2400, 24_000)
        ),
        *(
            Case(f"{function}, {{size:,}} ratings", "rating_analysis", size, {"function": function})
            for function in ("evaluate, PER_GROUP_HALF", "compute_ranking_metrics", "Selected, by nDCG")
            for size in (100_000, 1_000_000)
        ),
    ],
    "experiments": [
        Case("The learners on Cyberlioz", "experiments", 1, single_threaded=True, has_baseline=True)
    ],
    "large": [
        *(
            Case(f"break_cycles, {{size:,}} {kind} votes", "break_cycles", 200_000, {"kind": kind})
            for kind in ("anchored", "odd_one_out")
        ),
        Case("DMLR.fit, {size:,} × 60", "learner_fit", 200_000, {"learner": "DMLR", "feature_count": 60}),
        *(
            Case(
                f"{learner}.fit, {{size:,}} × 3,000",
                "learner_fit",
                size,
                {"learner": learner, "feature_count": 3000},
            )
            for learner in ("DiagonalSVM", "DMLR", "MLR", "RDNN", "VoteMetric")
            for size in (1000, 3000)
        ),
        *(
            Case(
                f"{recommender}.fit, {{size:,}} ratings",
                "recommender_fit",
                1_000_000,
                {"recommender": recommender},
            )
            for recommender in ("WRMF", "SampledWRMF", "BayesianFactors")
        ),
    ],
}
DEFAULT_SUITES = [name for name in SUITES if name not in ("studies", "experiments", "large")]


def measure_suite(name: str, scale: float, baseline_python: Path | None) -> list[dict]:
    """Return a row for each case: its seconds, the process's peak memory, and the part that the call added."""
    rows = []
    for case in SUITES[name]:
        size = max(MIN_SIZE, round(case.size * scale))
        title = case.title.format(size=size)
        rows.append({"work": title} | _run_case(case, size, Path(sys.executable), [ROOT / "src", ROOT]))
        if baseline_python and case.has_baseline:
            rows.append({"work": "the same with --beside"} | _run_case(case, size, baseline_python, [ROOT]))
    return rows


def _run_case(case: Case, size: int, python: Path, import_paths: list[Path]) -> dict[str, float]:
    environment = {name: value for name, value in os.environ.items() if name not in THREAD_VARIABLES}
    if case.single_threaded:
        environment |= dict.fromkeys(THREAD_VARIABLES, "1")
    specification = json.dumps([case.name, case.repeats, case.arguments | {"size": size}])
    with tempfile.TemporaryDirectory() as scratch:
        environment |= {
            "PYTHONPATH": os.pathsep.join(map(str, import_paths)),
            "MUSICREPRO_CACHE": f"{scratch}/cache",
            "MUSICREPRO_JOBS": "1",  # The memory of worker processes would not be counted.
        }
        output = subprocess.check_output(
            [python, "-m", "benchmarks.cases", specification], cwd=scratch, env=environment
        )
    return json.loads(output)
