"""The compiled kernels of ``BayesianFactors``. Imported only by a fit, since importing numba is slow.

A vector holds the factors and then the bias. Most songs have one or two ratings, too few to fill a SIMD
register, so the systems of `LANE_COUNT` rows are solved together, one in each lane.

The Markov chain amplifies any difference in rounding. Fast math is therefore off, and nothing here may use
BLAS or NumPy's single-precision functions, whose results differ between processors.
"""

import numpy as np
import pandas as pd
from numba import uint64
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from musicrepro.arrays import Floats, Indices
from musicrepro.compute.jit import compile_kernel

Floats32 = NDArray[np.float32]
Integers = NDArray[np.integer]

OVERRELAXATION = 0.75  # Adler's over-relaxation: anticorrelated draws mix faster.
LANE_COUNT = 32
BLOCK_SIZE = 8 * LANE_COUNT

# Sampling from a table of quantiles is several times faster than NumPy, with a CDF error below 0.001.
QUANTILE_COUNT = 2**16
_PROBABILITIES = (np.arange(QUANTILE_COUNT) + 0.5) / QUANTILE_COUNT
NORMAL_QUANTILES = ndtri(_PROBABILITIES).astype(np.float32)
GUMBEL_QUANTILES = -np.log(-np.log(_PROBABILITIES)).astype(np.float32)
MAX_TRUNCATION = 2.0  # Too few quantiles are above a higher truncation point.
TRUNCATION_STEP = 2**-12
# The number of normal quantiles above each truncation point, in steps down from MAX_TRUNCATION.
_NEGATED_TRUNCATIONS = np.arange(TRUNCATION_STEP / 2 - MAX_TRUNCATION, 5, TRUNCATION_STEP)
TAIL_COUNTS = (QUANTILE_COUNT * ndtr(_NEGATED_TRUNCATIONS)).astype(np.float32)
# Abramowitz and Stegun's formula 26.2.19, highest power first: 1 - Φ(x) = p(x)⁻¹⁶ / 2 for x ≥ 0.
TAIL_POLYNOMIAL = np.array([5.3830e-6, 4.88906e-5, 3.80036e-5, 3.2776263e-3, 2.11410061e-2, 4.98673470e-2, 1])


@compile_kernel(error_model="numpy", nogil=True)
def add_normal_cdf(totals: Floats, scores: Floats32) -> None:
    """Add Φ(score) to each total, with an error below 1.5e-7. Unlike `ndtr`, this loop is vectorized."""
    for index in range(len(scores)):
        magnitude = abs(np.float64(scores[index]))
        polynomial = 0.0
        for term in range(len(TAIL_POLYNOMIAL)):  # Faster than iterating over the array.
            polynomial = polynomial * magnitude + TAIL_POLYNOMIAL[term]
        tail = 0.5 / polynomial**16
        totals[index] += tail if scores[index] < 0 else 1 - tail


def rank_by_rating_count(row_indices: Indices) -> Integers:
    """Return each row's rank by descending number of ratings. The sampler needs its rows in this order."""
    return np.argsort(-np.bincount(row_indices), kind="stable").argsort().astype(np.int32)


def compute_interleaved_order(row_indices: Integers) -> Indices:
    """Order the ratings by groups of `LANE_COUNT` rows: the first rating of each row, then the second, ..."""
    positions = pd.Series(row_indices).groupby(row_indices).cumcount().to_numpy()
    lane_groups, lanes = np.divmod(row_indices.astype(np.int64), LANE_COUNT)
    return np.argsort((lane_groups * len(row_indices) + positions) * LANE_COUNT + lanes)


def sample_utilities(
    user_vectors: Floats32,
    song_vectors: Floats32,
    user_indices: Integers,
    song_indices: Integers,
    signs: Floats32,
    rng: np.random.Generator,
) -> Floats32:
    """Return each rating's score plus standard normal noise, conditioned on having the rating's sign."""
    margins = _compute_margins(user_vectors, song_vectors, user_indices, song_indices, signs)
    uniforms = rng.random(len(signs), np.float32)
    noise = _look_up_truncated_noise(margins, uniforms)
    in_tail = np.flatnonzero(margins < -MAX_TRUNCATION)
    log_uniforms = np.log(uniforms[in_tail].astype(float) + 2**-25)
    noise[in_tail] = -ndtri_exp(log_uniforms + log_ndtr(margins[in_tail].astype(float)))
    noise += margins
    return np.multiply(noise, signs, out=noise)


@compile_kernel()
def _compute_margins(
    user_vectors: Floats32,
    song_vectors: Floats32,
    user_indices: Integers,
    song_indices: Integers,
    signs: Floats32,
) -> Floats32:
    """Return each rating's score times its sign."""
    margins = np.empty(len(signs), np.float32)
    bias = user_vectors.shape[1] - 1
    for start in range(0, len(signs), BLOCK_SIZE):
        ratings = range(uint64(start), uint64(min(start + BLOCK_SIZE, len(signs))))
        for (
            rating
        ) in ratings:  # Reading the first and last elements in a separate loop prefetches the vectors.
            user = uint64(user_indices[rating])
            song = uint64(song_indices[rating])
            biases = user_vectors[user, bias] + song_vectors[song, bias]
            margins[rating] = biases + user_vectors[user, 0] * song_vectors[song, 0]
        for rating in ratings:
            user = uint64(user_indices[rating])
            song = uint64(song_indices[rating])
            score = margins[rating]
            for k in range(uint64(1), uint64(bias)):
                score += user_vectors[user, k] * song_vectors[song, k]
            margins[rating] = signs[rating] * score
    return margins


@compile_kernel()
def _look_up_truncated_noise(margins: Floats32, uniforms: Floats32) -> Floats32:
    """Return standard normal noise, truncated below at -margin."""
    noise = np.empty_like(margins)
    for rating in range(len(margins)):
        step = min(max((MAX_TRUNCATION + margins[rating]) / TRUNCATION_STEP, 0), len(TAIL_COUNTS) - 1)
        quantile = np.uint32(np.float64(uniforms[rating]) * TAIL_COUNTS[np.uint32(step)])
        noise[rating] = -NORMAL_QUANTILES[quantile]
    return noise


@compile_kernel()
def sample_components(
    vectors: Floats32,
    covariates: Floats32,
    coefficients: Floats32,
    centers: Floats32,
    precision_factors: Floats32,
    log_weights: Floats32,
    quantile_indices: Integers,
) -> tuple[Indices, Floats32]:
    """Return each row's mixture component, and its prior mean: the center plus the covariates' effect.

    A component's logit is its ``log_weights`` entry minus half the squared distance under the precision RRᵀ,
    where R is its lower triangular ``precision_factors`` entry. The draw uses the Gumbel-max trick.
    """
    dimension = vectors.shape[1]
    components = np.zeros(len(vectors), np.intp)
    means = np.empty_like(vectors)
    residuals = np.empty((dimension, BLOCK_SIZE), np.float32)
    logits = np.empty((len(log_weights), BLOCK_SIZE), np.float32)
    whitened = np.empty(BLOCK_SIZE, np.float32)
    for start in range(0, len(vectors), BLOCK_SIZE):
        lanes = range(min(BLOCK_SIZE, len(vectors) - start))
        for lane in lanes:
            row = uint64(start + lane)
            for k in range(dimension):
                effect = np.float32(0)
                for covariate in range(len(coefficients)):
                    effect += covariates[row, covariate] * coefficients[covariate, k]
                means[row, k] = effect
                residuals[k, lane] = vectors[row, k] - effect
        for component in range(len(log_weights)):
            for lane in lanes:
                gumbel = GUMBEL_QUANTILES[quantile_indices[component, uint64(start + lane)]]
                logits[component, lane] = log_weights[component] + gumbel
            for i in range(dimension):
                whitened[:] = 0
                for k in range(i, dimension):
                    factor = precision_factors[component, k, i]
                    center = centers[component, k]
                    for lane in lanes:
                        whitened[lane] += factor * (residuals[k, lane] - center)
                for lane in lanes:
                    logits[component, lane] -= np.float32(0.5) * whitened[lane] * whitened[lane]
        for lane in lanes:
            row = uint64(start + lane)
            best_component = 0
            max_logit = logits[0, lane]
            for component in range(1, len(log_weights)):
                best_component = component if logits[component, lane] > max_logit else best_component
                max_logit = max(logits[component, lane], max_logit)
            components[row] = best_component
            for k in range(dimension):
                means[row, k] += centers[best_component, k]
    return components, means


@compile_kernel(error_model="numpy")
def sample_vectors(
    vectors: Floats32,
    fixed_vectors: Floats32,
    rating_counts: Indices,
    columns: Integers,
    utilities: Floats32,
    prior_means: Floats32,
    components: Indices,
    precisions: Floats,
    quantile_indices: Integers,
) -> None:
    """Resample each vector from the posterior of a linear regression of its utilities on ``fixed_vectors``."""
    dimension = vectors.shape[1]
    bias = dimension - 1
    # The lower triangle of each posterior precision, with the precision times the mean as a last row.
    system = np.empty((dimension + 1, dimension, LANE_COUNT))
    inputs = np.ones((dimension + 1, LANE_COUNT))
    inverse_pivots = np.empty((dimension, LANE_COUNT))
    samples = np.empty((dimension, LANE_COUNT))
    rating = uint64(0)
    for start in range(0, len(vectors), LANE_COUNT):
        active_count = min(LANE_COUNT, len(vectors) - start)
        lanes = range(active_count)

        # Start from the prior.
        for lane in lanes:
            row = uint64(start + lane)
            component = uint64(components[row])
            for i in range(dimension):
                system[dimension, i, lane] = 0
                samples[i, lane] = prior_means[row, i]
                for j in range(i + 1):
                    system[i, j, lane] = precisions[component, i, j]
        for i in range(dimension):
            for j in range(dimension):
                for lane in lanes:
                    system[dimension, i, lane] += system[max(i, j), min(i, j), lane] * samples[j, lane]

        # Add the outer product of each rating's inputs.
        for position in range(rating_counts[start]):
            while rating_counts[start + active_count - 1] <= position:
                active_count -= 1
            for lane in range(active_count):  # Prefetches, as in `_compute_margins`.
                column = uint64(columns[rating + uint64(lane)])
                inputs[0, lane] = fixed_vectors[column, 0]
                inputs[dimension, lane] = utilities[rating + uint64(lane)] - fixed_vectors[column, bias]
            for lane in range(active_count):
                column = uint64(columns[rating + uint64(lane)])
                for k in range(1, bias):
                    inputs[k, lane] = fixed_vectors[column, k]
            rating += uint64(active_count)
            for j in range(dimension):
                for i in range(j, dimension + 1):
                    for lane in range(active_count):
                        system[i, j, lane] += inputs[i, lane] * inputs[j, lane]

        # Cholesky factorization. On the last row it performs the forward substitution.
        for j in range(dimension):
            for i in range(j, dimension + 1):
                for k in range(j):
                    for lane in lanes:
                        system[i, j, lane] -= system[i, k, lane] * system[j, k, lane]
            for lane in lanes:
                inverse_pivots[j, lane] = 1 / np.sqrt(system[j, j, lane])
            for i in range(j + 1, dimension + 1):
                for lane in lanes:
                    system[i, j, lane] *= inverse_pivots[j, lane]
            for lane in lanes:
                noise = NORMAL_QUANTILES[quantile_indices[j, uint64(start + lane)]]
                samples[j, lane] = (1 + OVERRELAXATION) * system[dimension, j, lane]
                samples[j, lane] += np.sqrt(1 - OVERRELAXATION**2) * noise

        # Back substitution.
        for j in range(bias, -1, -1):
            for lane in lanes:
                samples[j, lane] *= inverse_pivots[j, lane]
            for k in range(j):
                for lane in lanes:
                    samples[k, lane] -= system[j, k, lane] * samples[j, lane]
        for lane in lanes:
            row = uint64(start + lane)
            for j in range(dimension):
                vectors[row, j] = samples[j, lane] - OVERRELAXATION * vectors[row, j]
