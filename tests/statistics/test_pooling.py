import numpy as np
import pytest

from musicrepro.errors import InputError
from musicrepro.statistics.estimate import Estimate
from musicrepro.statistics.pooling import pool_estimates


def make_estimates(values, errors):
    return [Estimate(x, x - 1.959964 * s, x + 1.959964 * s) for x, s in zip(values, errors, strict=True)]


def test_equal_errors_reduce_to_the_one_sample_t_interval():
    pooled = pool_estimates(make_estimates([0, 2, 4, 6], [1] * 4))
    half_width = 3.182446 * np.sqrt(20 / 3 / 4)
    assert pooled.mean.parts == pytest.approx([3, 3 - half_width, 3 + half_width])
    assert pooled.tau == pytest.approx(np.sqrt(20 / 3 - 1))
    assert pooled.i_squared == pytest.approx(85)


@pytest.mark.parametrize("tau", [0, 2, 5])
def test_interval_covers_the_mean_of_four_unequal_studies(tau):
    rng = np.random.default_rng(0)
    errors = np.array([1.2, 1.8, 2.5, 3.5])
    studies = rng.normal(0, np.hypot(errors, tau), (1000, 4))
    signs = [pool_estimates(make_estimates(values, errors)).mean.significant_sign for values in studies]
    assert np.count_nonzero(signs) <= 70


def test_one_interval_cannot_be_pooled():
    with pytest.raises(InputError, match="not 1"):
        pool_estimates([Estimate(1, 0, 2), Estimate(3)])
