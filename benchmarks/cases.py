"""Run one case in this process, and print its time and memory as JSON. `resources` starts it.

Each ``prepare_`` function builds an input in the working directory, and returns the call to measure.
"""

import gc
import json
import re
import sys
import timeit
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks import study_cases
from benchmarks.inputs import sample_triads, simulate_ratings, simulate_sparse_ratings, simulate_triplets
from musicrepro import feedback, similarity
from musicrepro.errors import InputError

type Call = Callable[[], object]


def prepare_learner_fit(
    size: int, learner: str, feature_count: int, item_count: int = 300, **parameters
) -> Call:
    items, triplets = simulate_triplets(size, item_count, feature_count)
    model = getattr(similarity, learner)(**parameters)
    model.fit(items[:, :5][triplets[:100]])  # Loads the compiled kernels.
    return partial(model.fit, items[triplets])


def prepare_recommender_fit(size: int, recommender: str) -> Call:
    ratings = simulate_ratings(size, size // 100 + 1, size // 10)
    model = getattr(feedback, recommender)()
    model.fit(ratings.head(10))
    return partial(model.fit, ratings)


def prepare_break_cycles(size: int, kind: str) -> Call:
    """Random votes, which put nearly all pairs into one strongly connected component."""

    def make_constraints(vote_count: int, item_count: int) -> similarity.Constraints:
        triads = sample_triads(vote_count, item_count).astype(str)
        votes = similarity.Votes.from_ids(kind, triads, np.tile([0, 0, 1], (len(triads), 1)))
        return similarity.constraints_from_votes(votes)

    similarity.break_cycles(make_constraints(200, 8))
    return partial(similarity.break_cycles, make_constraints(size, 300))


def prepare_top_k(size: int, factors: int, use_implicit: bool = False) -> Call:
    """Both libraries rank 20,000 songs by the same factors, and omit the rated ones."""
    ratings = simulate_sparse_ratings(size, 20_000)
    model = feedback.WRMF(factors=factors, missing_weight=0.1, regularization=1, biases=False, iterations=2)
    model.fit(ratings)
    if not use_implicit:
        return partial(model.recommend_batch, model.users_, 10)
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy import sparse
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # implicit has its own threads, and asks for this.
    peer = AlternatingLeastSquares(factors)
    peer.user_factors = model.user_factors_.copy()
    peer.item_factors = model.song_factors_.copy()
    coordinates = (model.users_.get_indexer(ratings["user"]), model.songs_.get_indexer(ratings["song"]))
    rated = sparse.csr_matrix((np.ones(len(ratings), np.float32), coordinates))
    return partial(peer.recommend, np.arange(size), rated, 10)


def prepare_read_features(size: int, use_pandas: bool = False) -> Call:
    rng = np.random.default_rng(0)
    with Path("features.csv").open("w") as file:
        print("id", *(f"embedding.{column}" for column in range(1024)), sep=",", file=file)
        for row in range(size):
            print(f"clip-{row}", *rng.normal(size=1024).round(6).tolist(), sep=",", file=file)
    if use_pandas:
        return partial(pd.read_csv, "features.csv", index_col="id")
    return partial(similarity.read_features, "features.csv")


def prepare_read_votes(size: int, max_id_length: int) -> Call:
    ids = ["x" * max_id_length, *(f"{index:03}" for index in range(1, 1000))]
    with Path("votes.csv").open("w") as file:
        file.write("a,b,c,odd\n")
        file.write(f"{ids[0]},001,002,002\n")
        file.writelines(f"{ids[a]},{ids[b]},{ids[c]},{ids[c]}\n" for a, b, c in 1 + sample_triads(size, 999))
    return partial(similarity.read_votes, "votes.csv")


def prepare_evaluate(size: int) -> Call:
    ratings = simulate_sparse_ratings(size, 20_000)
    return lambda: feedback.evaluate(
        feedback.Study.of(ratings), {"Song's like rate": feedback.SongLikeRate()}
    )


def prepare_distance(size: int, method: str, use_scikit_learn: bool = False) -> Call:
    """A Mahalanobis distance on 64 features. scikit-learn gets the same points, already transformed."""
    items, triplets = simulate_triplets(500, max(size, 100), 64)
    features = pd.DataFrame(items, np.arange(len(items)).astype(str)).add_prefix("embedding.")
    votes = similarity.Votes.from_ids(
        "anchored", triplets.astype(str), np.tile([0, 0, 1], (len(triplets), 1))
    )
    if not use_scikit_learn:
        distance = similarity.learn_distance(votes, features, similarity.DiagonalSVM())
        return partial(getattr(distance, method), features)
    from sklearn.metrics import pairwise_distances
    from sklearn.neighbors import NearestNeighbors

    points = similarity.DiagonalSVM().fit(items[triplets]).transform(items)
    if method == "pairwise":
        return partial(pairwise_distances, points)
    return lambda: NearestNeighbors(n_neighbors=5).fit(points).kneighbors()


def prepare_read_audio(size: int) -> Call:
    """``size`` seconds of noisy notes, as stereo MP3."""
    rng = np.random.default_rng(0)
    times = np.arange(22_050)[:, None] / 44_100
    notes = (
        0.3 * np.exp(-6 * times) * (np.sin(2 * np.pi * pitch * times) + rng.normal(0, 0.1, (len(times), 2)))
        for pitch in rng.uniform(200, 900, 2 * size)
    )
    _write_audio("notes.mp3", 44_100, 2, notes)
    return partial(similarity.read_audio, "audio")


def prepare_reject_audio(size: int) -> Call:
    """A silent FLAC file of seven hours, whatever the ``size``."""
    _write_audio("silence.flac", 8000, 1, [np.zeros(8000 * 60, np.int16)] * (7 * 60))

    def expect_rejection() -> None:
        try:
            similarity.read_audio("audio")
        except InputError as error:
            if "exceeds the limit" in str(error):
                return
        raise AssertionError("The file was not rejected for its duration.")

    return expect_rejection


def _write_audio(name: str, sample_rate: int, channel_count: int, blocks: Iterable[np.ndarray]) -> None:
    Path("audio").mkdir()
    with soundfile.SoundFile(f"audio/{name}", "w", sample_rate, channel_count) as file:
        for block in blocks:
            file.write(block)


def _read_megabytes(field: str) -> int:
    """Read a memory size from Linux. getrusage would report the peak of the parent process."""
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 // 10**6


if __name__ == "__main__":
    case, repeats, arguments = json.loads(sys.argv[1])
    call = (vars(study_cases) | globals())[f"prepare_{case}"](**arguments)
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak to its current size.
    initial_megabytes = _read_megabytes("VmRSS")
    seconds = min(timeit.repeat(call, gc.enable, number=1, repeat=repeats))
    peak_megabytes = _read_megabytes("VmHWM")
    print(
        json.dumps(
            {"seconds": seconds, "peak MB": peak_megabytes, "added MB": peak_megabytes - initial_megabytes}
        )
    )
