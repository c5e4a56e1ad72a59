from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from musicrepro.datasets.editions import own_edition
from musicrepro.datasets.examples import write_examples
from musicrepro.report.vote_tables import tabulate_calibration
from musicrepro.similarity import VOTE_METHOD, AnchorFolds, DisjointItemFolds, Study, Votes
from musicrepro.similarity.diagnostics import vote_shares


def test_held_out_shares_are_calibrated_on_simulated_listeners(tmp_path):
    write_examples(tmp_path)
    study = own_edition(tmp_path / "votes.csv", tmp_path / "features.csv").study().with_folds(AnchorFolds(4))
    votes, shares = vote_shares.predict_held_out_shares(study, VOTE_METHOD)
    assert votes.counts.sum() >= 0.99 * study.constraints.votes.counts.sum()
    answers = vote_shares.tabulate_answers(votes, shares)
    assert np.polyfit(answers.predicted, answers.observed, 1)[0] == pytest.approx(1, abs=0.15)
    bins = tabulate_calibration(votes, shares)
    np.testing.assert_allclose([share.value for share in bins.observed], bins.predicted, atol=8)


def test_cancelled_questions_are_tested_as_often_as_others():
    rng = np.random.default_rng(0)
    triads = np.unique(np.sort(rng.random((3000, 40)).argsort(axis=1)[:, :3]), axis=0)
    counts = np.column_stack([np.zeros(len(triads)), rng.multinomial(2, [0.5, 0.5], len(triads))])
    votes = Votes.from_ids("anchored", triads, counts)
    study = Study.of(votes, pd.DataFrame(rng.random((40, 2)), votes.items), splitter=DisjointItemFolds)
    study = replace(study, folds=DisjointItemFolds(6))
    tested, _ = vote_shares.predict_held_out_shares(study, VOTE_METHOD)
    assert np.mean(tested.counts[:, 1] == 1) == pytest.approx(0.5, abs=0.07)
