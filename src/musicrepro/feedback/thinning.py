"""Subsample a study to imitate how other services collect ratings (chapter: beyond_feedback)."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from musicrepro.arrays import Floats, Mask
from musicrepro.compute.cache import cached
from musicrepro.errors import InputError, require_at_least
from musicrepro.feedback.recommenders.sampled import SampledWRMF
from musicrepro.feedback.study import Study

MEAN_PROBABILITY = 0.3  # of keeping a row
MAX_PERSONALIZED_FRACTION = 2 / 3
# Before personalization, which multiplies it by up to 1 + MAX_PERSONALIZED_FRACTION.
MAX_PROBABILITY = 1 / (1 + MAX_PERSONALIZED_FRACTION)
CROSS_FIT_FOLDS = 5
MIN_OFFER_COUNT = 5000  # for the chapter to run its thinning study


def thin_study(study: Study, spread: float, personalized_fraction: float, seed: int = 0) -> Study:
    """Return ``study`` with about 30% of its random offers in the splits, and no other row.

    The expected number of rows does not depend on the arguments. All calls with one ``seed`` share their random
    numbers, and their `Scores` can be subtracted.

    Args:
        study: Ratings of songs that the users did not choose. Rows marked ``personalized`` are dropped.
        spread: The standard deviation of each user's and each song's effect on the log-odds of keeping a
            row. The effects ignore the labels. With 0, all rows are equally likely.
        personalized_fraction: The fraction of offers that come from the better half of the user's songs,
            as ranked by a model that was fitted without the row. The others come from all of them.
        seed: Seed of the effects and of the sample.
    """
    require_at_least(0, spread=spread, personalized_fraction=personalized_fraction)
    if personalized_fraction > MAX_PERSONALIZED_FRACTION:
        raise InputError(f"personalized_fraction must be at most 2/3, not {personalized_fraction!r}.")
    is_random = find_random_offers(study.ratings)
    offers = study.ratings[is_random]
    rng = np.random.default_rng(seed)
    effects = np.zeros(len(offers))
    for column in ("user", "song"):
        codes, ids = pd.factorize(offers[column])
        effects += spread * rng.standard_normal(len(ids))[codes]
    probabilities = _calibrate_probabilities(effects)
    if personalized_fraction:
        preferences = _rank_offers(study.take_snapshot())
        probabilities *= 1 + personalized_fraction * np.sign(preferences)
    is_kept = np.zeros(len(is_random), bool)
    is_kept[is_random] = rng.random(len(offers)) < probabilities
    return replace(
        study,
        held_out=study.held_out & is_kept,
        trained=study.trained & is_kept,
        design_mask=study.held_out.any(axis=0),
    )


def find_random_offers(ratings: pd.DataFrame) -> Mask:
    """Return a mask of the rows that are not marked ``personalized``."""
    if "personalized" not in ratings:
        return np.ones(len(ratings), bool)
    return ratings["personalized"].eq(0).to_numpy(bool)


def _calibrate_probabilities(effects: Floats) -> Floats:
    """Map log-odds to probabilities up to `MAX_PROBABILITY`, with the mean `MEAN_PROBABILITY`."""
    limit = np.abs(effects).max() + 1
    intercept = brentq(
        lambda offset: MAX_PROBABILITY * expit(effects + offset).mean() - MEAN_PROBABILITY, -limit, limit
    )
    return MAX_PROBABILITY * expit(effects + intercept)


@cached
def _rank_offers(study: Study) -> Floats:
    """Return each random offer's cross-fitted rank within its user, centered on 0."""
    offers = study.ratings[find_random_offers(study.ratings)]
    pair_codes = offers.groupby(["user", "song"], observed=True).ngroup().to_numpy()
    folds = np.random.default_rng(0).permutation(pair_codes.max() + 1)[pair_codes] % CROSS_FIT_FOLDS
    scores = np.empty(len(offers))
    for fold in range(CROSS_FIT_FOLDS):
        # Unlike WRMF's, this fit does not depend on the processor, so neither does the sample.
        model = SampledWRMF(factors=10, regularization=0.15, learning_rate=0.003)
        scores[folds == fold] = model.fit(offers[folds != fold]).predict(offers[folds == fold])
    by_user = pd.Series(scores).groupby(pd.factorize(offers["user"])[0])
    return (by_user.rank() - (by_user.transform("size") + 1) / 2).to_numpy()
