"""Plan a listening test: its trials, and the gain that it can detect (chapter: beyond_similarity)."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from musicrepro.arrays import Indices
from musicrepro.compute.cache import cached
from musicrepro.errors import InputError, format_names, require_at_least, require_positive
from musicrepro.similarity.sampling_design import build_sampling_design
from musicrepro.similarity.study import Study
from musicrepro.similarity.votes import Votes
from musicrepro.statistics import Scores, estimate_difference

MAX_TOTAL_TRIAL_COUNT = 200_000
MAX_SHUFFLE_COUNT = 20  # attempts to avoid triads that are already in use
POWER = 0.8
SIMULATED_STUDY_COUNT = 400
TRIAD_CORRELATION = 0.4  # of a difference in score between the two constraints of one vote


def design_trials(
    items: Iterable[Any],
    listener_count: int,
    trial_count: int,
    *,
    shared_fraction: float = 0.1,
    repeat_fraction: float = 0.05,
    catch_fraction: float = 0.05,
    random_state: int = 0,
) -> pd.DataFrame:
    """Generate the trials of an odd-one-out listening test, in the order of their presentation.

    Add a column ``odd`` with the item that the listener chose, and `read_votes` accepts the table.

    Args:
        items: The ids of at least three items.
        listener_count: The number of listeners.
        trial_count: The number of trials for each listener, of all types.
        shared_fraction: The fraction of trials that another listener gets too. Listener agreement, the
            noise ceiling and the comparison of groups need them. A single listener gets none.
        repeat_fraction: The fraction of trials that repeat an earlier triad of the same listener.
        catch_fraction: The fraction of trials that hold one item twice, so that the answer is known.
        random_state: The seed.

    Returns:
        A row for each trial: ``listener`` (from 1), the items ``a``, ``b`` and ``c`` in random order, and
        ``trial_type``: ``"regular"``, ``"shared"``, ``"repeat"`` or ``"catch"``. The numbers of regular trials
        in which the items occur differ by at most 1.

    Raises:
        InputError: If ``items`` has duplicates, the fractions leave too few regular trials, or there are
            more than 200,000 trials in total.
    """
    item_ids = _validate_items(items)
    require_at_least(1, integer=True, listener_count=listener_count, trial_count=trial_count)
    require_at_least(0, integer=True, random_state=random_state)
    require_at_least(
        0, shared_fraction=shared_fraction, repeat_fraction=repeat_fraction, catch_fraction=catch_fraction
    )
    if listener_count * trial_count > MAX_TOTAL_TRIAL_COUNT:
        raise InputError(
            f"listener_count × trial_count is {listener_count * trial_count:,}, above the limit of "
            f"{MAX_TOTAL_TRIAL_COUNT:,}."
        )
    shared_count = round(shared_fraction * trial_count) if listener_count > 1 else 0
    repeat_count = round(repeat_fraction * trial_count)
    catch_count = round(catch_fraction * trial_count)
    regular_count = trial_count - shared_count - repeat_count - catch_count
    if regular_count < max(1, shared_count, repeat_count):
        raise InputError(
            f"shared_fraction, repeat_fraction and catch_fraction leave {max(0, regular_count)} of {trial_count} "
            "trials regular. There must be at least one, and as many as are shared or repeated."
        )

    rng = np.random.default_rng(random_state)
    regular = _generate_balanced_triads(len(item_ids), listener_count * regular_count, rng)
    regular = regular.reshape(listener_count, regular_count, 3)
    # Sharing with several other listeners connects all of them, whatever their groups.
    offsets = 1 + rng.permutation(max(shared_count, listener_count - 1))[:shared_count] % max(
        1, listener_count - 1
    )
    sources = (np.arange(listener_count)[:, None] + offsets) % listener_count
    shared = regular[sources, np.arange(shared_count)]
    repeated = regular[:, regular_count - repeat_count :]
    catch = _generate_balanced_triads(len(item_ids), listener_count * catch_count, rng)[:, [0, 0, 1]]
    triads = np.concatenate(
        [regular, shared, catch.reshape(listener_count, catch_count, 3), repeated], axis=1
    )
    trial_types = np.repeat(
        ["regular", "shared", "catch", "repeat"], [regular_count, shared_count, catch_count, repeat_count]
    )

    # A repeated triad is first presented in the first half, and again in the second.
    times = rng.random((listener_count, trial_count))
    times[:, regular_count - repeat_count : regular_count] /= 2
    times[:, trial_count - repeat_count :] = times[:, regular_count - repeat_count : regular_count] + 0.5
    order = times.argsort(axis=1)
    triads = rng.permuted(np.take_along_axis(triads, order[:, :, None], axis=1).reshape(-1, 3), axis=1)
    return pd.DataFrame(
        {
            "listener": np.repeat(np.arange(1, listener_count + 1), trial_count),
            **{column: item_ids[indices] for column, indices in zip("abc", triads.T, strict=True)},
            "trial_type": trial_types[order.ravel()],
        }
    )


@cached
def estimate_detectable_gain(
    item_count: int,
    listener_count: int,
    trial_count: int,
    *,
    disagreement: float = 0.3,
    item_deviation: float = 5.0,
    listener_deviation: float = 5.0,
) -> float:
    """Estimate the smallest true gain, in points, that a planned study detects with probability 0.8.

    It simulates paired scores on the trials of `design_trials`, with the default folds and 95% interval,
    for one comparison. The keyword arguments describe the two methods, and are assumptions.

    Args:
        item_count: The number of items.
        listener_count: The number of listeners.
        trial_count: The number of trials for each listener.
        disagreement: The fraction of constraints that exactly one of the methods satisfies: about 0.1 for
            close variants, and 0.5 for unrelated features.
        item_deviation: The standard deviation over items of the gain on an item's triads, in points.
        listener_deviation: The standard deviation over listeners of the gain, in points.

    Returns:
        The gain, or infinity if the study is too small for an interval.
    """
    require_at_least(3, integer=True, item_count=item_count)
    require_positive(disagreement=disagreement)
    require_at_least(0, item_deviation=item_deviation, listener_deviation=listener_deviation)
    residual_variance = 100**2 * disagreement - 3 * item_deviation**2 - listener_deviation**2
    if disagreement > 1 or residual_variance < 0:
        raise InputError(
            f"disagreement must be at most 1, and large enough for item_deviation={item_deviation!r} and "
            f"listener_deviation={listener_deviation!r}, not {disagreement!r}."
        )
    trials = design_trials(range(item_count), listener_count, trial_count).query("trial_type != 'catch'")
    triads = np.sort(trials[["a", "b", "c"]].to_numpy(), axis=1)
    counts = np.eye(3, dtype=int)[triads.sum(axis=1) % 3]  # any answers will do that do not cancel
    votes = Votes.from_ids("odd_one_out", triads, counts, trials["listener"])
    try:
        study = Study.of(
            votes, pd.DataFrame({"feature": np.arange(len(votes.items), dtype=float)}, votes.items)
        )
        design = build_sampling_design(study.constraints, study.splits())
    except InputError:  # too few items or trials for folds
        return math.inf
    assert design.listeners is not None

    rng = np.random.default_rng(0)
    test_rows = np.concatenate(design.test_indices)
    triad_labels = design.cell_clusters.labels
    triad_deviation = math.sqrt(TRIAD_CORRELATION * residual_variance)
    row_deviation = math.sqrt((1 - TRIAD_CORRELATION) * residual_variance)
    lower_limits = []
    for _ in range(SIMULATED_STUDY_COUNT):
        differences = (
            rng.normal(0, item_deviation, item_count).take(design.items.T).sum(axis=0)
            + design.listeners @ rng.normal(0, listener_deviation, listener_count)
            + rng.normal(0, triad_deviation, design.row_count)[triad_labels]
            + rng.normal(0, row_deviation, design.row_count)
        )
        estimate = estimate_difference(
            Scores.from_rows(design, differences[test_rows], bounds=(-math.inf, math.inf))
        )
        if estimate.low is None:
            return math.inf
        lower_limits.append(estimate.low)
    # A true gain shifts every lower limit by that much, and is detected where the limit exceeds 0.
    return -float(np.quantile(lower_limits, 1 - POWER))


def _validate_items(items: Iterable[Any]) -> pd.Index:
    if isinstance(items, str | pd.DataFrame) or not isinstance(items, Iterable):
        raise InputError(
            f"items must be a list of ids, such as features.index, not a {type(items).__name__}."
        )
    item_ids = pd.Index(list(items))
    if item_ids.hasnans:
        raise InputError("items must not hold missing values.")
    if item_ids.has_duplicates:
        raise InputError(
            f"items holds {format_names(item_ids[item_ids.duplicated()].unique())} more than once."
        )
    if len(item_ids) < 3:
        raise InputError(f"items must hold at least 3 ids, not {len(item_ids)}.")
    return item_ids


def _generate_balanced_triads(item_count: int, triad_count: int, rng: np.random.Generator) -> Indices:
    """Cut successive permutations of the items into triads, preferring those that are not yet in use."""
    triads: list[tuple[int, ...]] = []
    use_counts: Counter[tuple[int, ...]] = Counter()
    leftover: list[int] = []
    while len(triads) < triad_count:
        candidates = []
        for _ in range(MAX_SHUFFLE_COUNT):
            new_triads, new_leftover = _shuffle_into_triads(item_count, leftover, rng)
            reuse_count = sum(use_counts[triad] for triad in new_triads)
            candidates.append((reuse_count, new_triads, new_leftover))
            if reuse_count <= len(new_triads) * (len(triads) // math.comb(item_count, 3)):
                break
        _, new_triads, leftover = min(candidates, key=lambda candidate: candidate[0])
        triads += new_triads
        use_counts.update(new_triads)
    return np.array(triads[:triad_count], dtype=np.intp).reshape(-1, 3)


def _shuffle_into_triads(
    item_count: int, leftover: list[int], rng: np.random.Generator
) -> tuple[list[tuple[int, ...]], list[int]]:
    """Append a permutation to ``leftover``. Return the sorted triads, and the items that remain."""
    permutation = rng.permutation(item_count).tolist()
    completion = [item for item in permutation[:3] if item not in leftover][: 3 - len(leftover)]
    sequence = leftover + completion + [item for item in permutation if item not in completion]
    end = len(sequence) - len(sequence) % 3
    return [tuple(sorted(triad)) for triad in batched(sequence[:end], 3, strict=True)], sequence[end:]
