import io

import numpy as np
import pandas as pd
import pytest

from musicrepro.errors import InputError
from musicrepro.similarity.reading import read_pair_ratings

IDS = ["1", "2", "3"]
MATRIX = pd.DataFrame([[0, 0.5, 2], [0.5, 0, 3], [2, 3, 0]], IDS, IDS)
NAMED_MATRIX = MATRIX.add_prefix("s", axis=0).add_prefix("s", axis=1)


def get_triplets(votes):
    return ["".join(ids).replace("s", "") for ids in votes.items[votes.triads]]


def write_to_bytes(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


EQUIVALENT_FILES = {
    "table": "a,b,rating\n1,2,0.5\n3,1,2\n2,3,3\n",
    "table with aliases": "Sound 1;Sound 2;Dissimilarity\n1;2;0,5\n3;1;2\n2;3;3\n",
    "spaces": "0 0.5  2 \n0 0 3\n0 0 0",
    "tabs with trailing separators": "0\t0.5\t2\t\n0\t0\t3\t\n0\t0\t0\t\n",
    "ragged lower triangle": "0\n0.5,0\n2,3,0\n",
    "blank lower triangle": ",0.5,2\n,,3\n,,\n",
    "numeric ids": MATRIX.to_csv(),
    "numeric header": MATRIX.to_csv(index=False),
    "numeric row ids": MATRIX.to_csv(header=False),
    "ids": NAMED_MATRIX.to_csv(index_label="sound"),
    "title and blank rows": "Mean ratings\n,,,\n" + NAMED_MATRIX.to_csv() + ",,,\n",
    "header": NAMED_MATRIX.to_csv(index=False),
    "row ids": NAMED_MATRIX.to_csv(header=False),
    "no corner cell": NAMED_MATRIX.to_csv(index_label=False, sep=" "),
    "columns in another order": NAMED_MATRIX.iloc[:, ::-1].to_csv(),
    "decimal commas": NAMED_MATRIX.to_csv(sep=";", decimal=","),
    "xlsx": write_to_bytes(NAMED_MATRIX.where(np.triu(MATRIX) > 0).to_excel),
    "parquet": NAMED_MATRIX.to_parquet(),
    "npz": write_to_bytes(lambda stream: np.savez(stream, ids=IDS, ratings=MATRIX.to_numpy())),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_tables_and_matrices_give_same_votes(write_file, name):
    assert get_triplets(read_pair_ratings(write_file(EQUIVALENT_FILES[name]))) == ["123", "213", "312"]


def test_ratings_are_compared_within_listeners(write_file):
    rows = "x,y,9,1,A\nx,z,7,1,A\nx,x,9,1,A\nx,y,1,2,B\nz,x,2,2,B\ny,z,,2,B\nEND OF FILE\n"
    path = write_file("a,b,rating,listener,listener_group\n" + rows)
    votes = read_pair_ratings(path, scale="similarity")
    assert dict(zip(votes.listeners, get_triplets(votes), strict=True)) == {"1": "xyz", "2": "xzy"}
    assert votes.excluded_rows == {"unanswered": 2, "item paired with itself": 1}
    assert votes.listener_groups == {"1": "A", "2": "B"}
    assert get_triplets(read_pair_ratings(path, scale="similarity", min_difference=1)) == ["xyz"]


def test_items_label_matrix_without_ids(write_file):
    path = write_file(EQUIVALENT_FILES["spaces"])
    assert get_triplets(read_pair_ratings(path, items=["z", "y", "x"])) == ["xzy", "yzx", "zyx"]
    with pytest.raises(InputError, match="3 rows and no ids, but there are 2 distinct items"):
        read_pair_ratings(path, items=["x", "y"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,similarity\nx,y,1\nx,z,2\n", "Give --scale similarity"),
        ("1,0.5,0.2\n0.5,1,0.3\n0.2,0.3,1\n", "Give --scale similarity"),
        ("a,b,rating\nx,y,high\n", "row 2: 'rating' is 'high'"),
        ("a,b,score\nx,y,1\nx,z,2\n", "--column rating=HEADER"),
        ("0,1,2\n1,0,3\n2,3,0\n1,1,1\n1,1,1\n", "row 1: 3 values, but a matrix of 5 rows"),
        ("0,1,2\n1,0,?\n2,3,0\n", r"row 2: column 3 is '\?'"),
        ("0,1.5,2\n0,3\n0\n", "row 3: 1 values"),
        ("1\n2,3\n4,5,6\n", "must end with its diagonal cell"),
        (",x,y,z\nx,0,1,2\ny,1,0,3\nw,2,3,0\n", "'w', 'z' must label both a row and a column"),
        (",1,2\n1,,3\n2,3,\n", "could be ids or values"),
    ],
)
def test_invalid_pair_ratings_are_rejected(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_pair_ratings(write_file(text))


@pytest.mark.parametrize("study", ["Grey1977", "Vahidi2020", "Zacharakis2014_greek"])
def test_published_matrix_gives_every_ordered_triplet(downloaded, study):
    path = downloaded(f"timbre/true_dissim/{study}_dissimilarity_matrix.txt")
    upper = np.triu(np.loadtxt(path), k=1)
    distances = upper + upper.T + np.diag([np.nan] * len(upper))
    expected = np.argwhere(distances[:, :, None] + 1e-9 < distances[:, None, :]) + 1
    votes = read_pair_ratings(path)
    assert sorted(votes.items[votes.triads].astype(int).tolist()) == expected.tolist()
