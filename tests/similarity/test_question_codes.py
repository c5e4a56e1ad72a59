from itertools import permutations

import numpy as np
import pytest

from musicrepro.similarity.constraints import encode_questions, encode_rows
from musicrepro.similarity.votes import get_question_order


@pytest.mark.parametrize("kind", ["anchored", "odd_one_out"])
def test_question_codes_follow_the_question_order(kind):
    rows = np.array(list(permutations(range(5), 3)))
    expected = encode_rows(np.take_along_axis(rows, get_question_order(rows, kind), axis=1))
    np.testing.assert_array_equal(encode_questions(rows, kind), expected)
