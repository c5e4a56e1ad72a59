from itertools import combinations

import pandas as pd
import pytest

from musicrepro.chapters.features_and_pca import CLAIMS, SETS
from musicrepro.chapters.rules import Outcome
from musicrepro.report.verdicts import judge_estimate
from musicrepro.statistics.estimate import Difference


@pytest.mark.parametrize(
    ("scores", "expected"),
    [((50, 60, 65, 55, 68, 70), Outcome.HOLDS), ((70, 60, 55, 65, 52, 50), Outcome.FAILS)],
)
@pytest.mark.parametrize("name", ["combined_best", "singles_order", "timbre_beats_chroma", "chroma_worst"])
def test_claims_on_pairs_follow_a_planted_order_whichever_way_round_the_table_has_them(
    name, scores, expected
):
    score = dict(zip(SETS, scores, strict=True))
    gaps = {(second, first): score[second] - score[first] for first, second in combinations(SETS, 2)}
    table = pd.Series({pair: Difference(gap, gap - 1, gap + 1) for pair, gap in gaps.items()})
    (claim,) = (claim for claim in CLAIMS if claim.id == name)
    picked = claim.select(table.to_frame("ties tossed"))
    parts = picked.values() if isinstance(picked, dict) else [picked]
    assert {judge_estimate(claim.rule, part) for part in parts} == {expected}
