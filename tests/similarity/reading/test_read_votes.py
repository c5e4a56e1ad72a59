import tracemalloc

import pytest

from musicrepro.errors import InputError
from musicrepro.similarity.reading import read_votes

COUNTS = "clip1_id,clip2_id,clip3_id,clip1_numvotes,clip2_numvotes,clip3_numvotes\n"
CHOICES = "Center,Left,Right,Answer\n"


@pytest.mark.parametrize(
    ("text", "kind", "counts", "listeners"),
    [
        (COUNTS + "007,NA,Björk,3,0,1.0\n", "odd_one_out", [3, 0, 1], None),
        ("Listener,Odd,A,B,C\n01,NA,007,NA,Björk\n", "odd_one_out", [0, 1, 0], ["01"]),
        ("a,b,c,odd,votes\n007,NA,Björk,007,4\n", "odd_one_out", [4, 0, 0], None),
        ("anchor,nearer,farther\n007,NA,Björk\n", "anchored", [0, 0, 1], None),
        ("farther;votes;anchor;nearer;listener\nBjörk;5;007;NA;Zoë\n", "anchored", [0, 0, 5], ["Zoë"]),
    ],
)
def test_each_layout_is_read(write_file, text, kind, counts, listeners):
    votes = read_votes(write_file(text))
    assert votes.kind == kind
    assert votes.items[votes.triads].tolist() == [["007", "NA", "Björk"]]
    assert votes.counts.tolist() == [counts]
    assert listeners == (None if votes.listeners is None else votes.listeners.tolist())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c,odd\nx,y,z,x\nx,y,z,2\n", "row 3: 'odd' is '2', which is not the id in a, b or c"),
        ("anchor,nearer,farther\nx,y,y\n", "row 2: 'farther' is 'y', but the row's three items must differ"),
        ("a,b,c,odd\nx,x,x,x\n", "row 2: 'a' is 'x', but the row's three items must differ"),
        ("anchor,nearer,farther\nx,y,x\n", "no votes: every row is a catch trial"),
        ("a,b,c,odd\n" + "x,y,z,y\nx,y,z,z\n" * 10, "'a' is never the odd one.*anchor, left, right, chosen"),
        (
            "a,b,c,answer\nx,y,z,y\n",
            "\n.*least like.*--column odd=HEADER\n.*more like.*--column anchor=HEADER$",
        ),
        (CHOICES + "x,y,z,y\nx,y,z,x\n", "row 3: 'Answer' is 'x', which is not the id in left or right"),
        (CHOICES + "x,y,z,y\nx,y,z,z\nx,y,z,left\n", "row 4: 'Answer' is 'left'"),
        (CHOICES + "x,y,z,0\nx,y,z,1\n", "row 2: 'Answer' is '0'.*--answer-code"),
        (CHOICES + "x,y,z,1\nx,y,z,1\n", "row 2: 'Answer' is '1'"),
        ("Center,Right,Left,Answer\nx,y,z,1\nx,y,z,2\n", "row 2: 'Answer' is '1'"),
        (
            CHOICES + "3,1,2,1\n4,2,1,2\n",
            "row 3: 'Answer' is '2', which could be an option's id or its position",
        ),
        ("anchor,nearer,farther\nx,y\n", "row 2: 'farther' is empty"),
        (COUNTS + "x,y,z,1,-1,0\n", "row 2: 'clip2_numvotes' is '-1', but a whole number from 0"),
        (COUNTS + "x,y,z,1,0,0.5\n", "row 2: 'clip3_numvotes' is '0.5', but a whole number"),
        (COUNTS + "x,y,z,1e30,0,0\n", "row 2: 'clip1_numvotes' is '1e30', but a whole number"),
        (COUNTS + "x,y,z,0,0,0\n", "holds no votes"),
        ("a,b,c,odd,anchor,nearer,farther\n", "fit both odd-one-out answers .* and anchored answers"),
        ("a,b,c,odd\nx,y,z,\nEND\n", r"no answers.*not a trial \(1\), unanswered \(1\)"),
        ("a,b,c,odd\nx,y,z,x\nx;y;z;y\n", "row 3: .* another separator"),
        (
            "anchor,nearer,farther\nThe clip,Most alike,Least alike\n" + "x,y,z\n" * 5,
            "row 2: .* second header",
        ),
        ("a,b,c,odd,listener_group\nx,y,z,x,g\n", "'listener_group' column but no 'listener'"),
        ("a,b,c,odd,listener,listener_group\nx,y,z,x,1,g\nx,y,z,x,1,h\n", "row 3: .* in another group"),
        ("x,y,z\n1,2,3\n", "(?s:.*)add --column anchor=HEADER --column nearer=HEADER"),
    ],
)
def test_invalid_votes_are_rejected(write_file, text, message):
    with pytest.raises(InputError, match=rf"my\.csv.*{message}"):
        read_votes(write_file(text))


def get_triplets(votes):
    assert votes.kind == "anchored"
    return [
        "".join(votes.items[triad[[0, 1, 2] if counts[2] else [0, 2, 1]]])
        for triad, counts in zip(votes.triads, votes.counts, strict=True)
    ]


@pytest.mark.parametrize(
    ("header", "left", "right"),
    [
        ("Center,Left,Right,Answer", "2", "4"),
        ("Center,Left,Right,Answer", "LEFT", "Right"),
        ("reference,sample_a,sample_b,choice", "sample_a", "sample_b"),
        ("reference,sample_a,sample_b,choice", "A", "B"),
        ("anchor,left,right,chosen", "1", "2"),
    ],
)
def test_chosen_option_is_nearer(write_file, header, left, right):
    votes = read_votes(write_file(f"{header}\n1,2,3,{left}\n2,3,4,{right}\n"))
    assert get_triplets(votes) == ["123", "243"]


def test_column_mapping_selects_headers(write_file):
    path = write_file("loser,head,winner,who\nz,x,y,me\n")
    votes = read_votes(
        path, columns={"anchor": "head", "nearer": "winner", "farther": "loser", "listener": "who"}
    )
    assert (get_triplets(votes), votes.listeners.tolist()) == (["xyz"], ["me"])
    with pytest.raises(InputError, match="no one layout has all"):
        read_votes(path, columns={"anchor": "head", "odd": "loser"})


def test_layout_without_aliases_has_priority(write_file):
    votes = read_votes(write_file("anchor,a,b,response,nearer,farther\nx,y,z,key 7,z,y\n"))
    assert get_triplets(votes) == ["xzy"]


def test_odd_item_may_always_be_last(write_file):
    assert read_votes(write_file("a,b,c,odd\n" + "x,y,z,z\n" * 30)).counts.sum(axis=0).tolist() == [0, 0, 30]


def test_anchored_catch_trials_are_scored(write_file):
    votes = read_votes(write_file("listener," + CHOICES + "1,p,p,q,p\n2,x,y,z,z\n3,x,q,x,q\n"))
    assert (get_triplets(votes), votes.catch_trials) == (["xzy"], 2)
    assert (votes.items.tolist(), votes.listeners.tolist()) == (["x", "y", "z"], ["2"])
    assert votes.catch_trial_results.to_dict("list") == {"listener": ["1", "3"], "failed": [False, True]}


def test_odd_one_out_catch_trials_are_scored(write_file):
    rows = "1,x,x,y,catch,y,A\n1,x,y,z,test,z,A\n2,x,y,x,catch,x,B\n2,y,x,x,catch,,B\n"
    votes = read_votes(write_file("listener,a,b,c,trial_type,odd,listener_group\n" + rows))
    assert votes.counts.tolist() == [[0, 0, 1]]
    assert votes.catch_trial_results.to_dict("list") == {"listener": ["1", "2"], "failed": [False, True]}
    assert votes.excluded_rows == {"unanswered": 1}
    assert votes.listener_groups == {"1": "A", "2": "B"}


def test_rows_without_votes_are_counted(write_file):
    rows = (
        "welcome,,,,\nx,y,z,y,1\nx,y,z,,1\nx,y,z,NA,1\nNA,NA,NA,NA,NA\n,,,space,1\nx,NA,z,NA,1\nEND OF FILE\n"
    )
    votes = read_votes(write_file("anchor,left,right,chosen,listener\n" + rows))
    assert get_triplets(votes) == ["xyz", "xNAz"]
    assert votes.excluded_rows == {"not a trial": 4, "unanswered": 2}


@pytest.mark.parametrize(
    ("answers", "answer_codes"),
    [
        ("0 1 s", {"0": "left", "1": "right", "s": "tie"}),
        ("1.0 0.0 S", {1: "left", 0: "right", "s": "tie"}),
        ("1.0 2.0 s", {"s": "tie"}),
        ("y z NA", {"NA": "tie"}),
    ],
)
def test_answer_codes_select_options_and_ties(write_file, answers, answer_codes):
    path = write_file(CHOICES + "".join(f"x,y,z,{answer}\n" for answer in answers.split()))
    votes = read_votes(path, answer_codes=answer_codes)
    assert get_triplets(votes) == ["xyz", "xzy"]
    assert votes.excluded_rows == {"tie": 1}


@pytest.mark.parametrize(
    ("text", "answer_codes", "message"),
    [
        (CHOICES + "x,y,z,0\n", {"0": "up"}, "0=up: the meaning must be one of left, right, tie"),
        (CHOICES + "x,y,z,0\nx,y,z,1\nx,y,z,2\n", {"0": "left"}, "row 3: 'Answer' is '1'"),
        (CHOICES + "x,y,z,f\n", {"f": "left", "F": "right"}, "contradicts another code"),
        ("anchor,nearer,farther\nx,y,z\n", {"0": "left"}, "needs a column 'chosen' or 'odd'"),
    ],
)
def test_invalid_answer_codes_are_rejected(write_file, text, answer_codes, message):
    with pytest.raises(InputError, match=message):
        read_votes(write_file(text), answer_codes=answer_codes)


@pytest.mark.parametrize(
    ("answers", "answer_codes"),
    [
        ("1 2 3", None),
        ("0 1 2", None),
        ("A B C", None),
        ("left middle right", None),
        ("10.0 20.0 30.0", None),
        ("f g h", {"f": "a", "g": "b", "h": "c"}),
    ],
)
def test_odd_may_be_a_position(write_file, answers, answer_codes):
    path = write_file("a,b,c,odd\n" + "".join(f"10,20,30,{answer}\n" for answer in answers.split()))
    assert read_votes(path, answer_codes=answer_codes).counts.argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "rows",
    [
        [(1, trial) for trial in range(1, 25)],
        [(listener, trial) for trial in (2, 0, 3, 1) for listener in range(6)],
    ],
)
def test_trial_counter_is_not_read_as_votes(write_file, rows):
    lines = [f"x,y,z,{listener},{trial}\n" for listener, trial in rows]
    path = write_file("anchor,nearer,farther,listener,count\n" + "".join(lines))
    with pytest.raises(InputError, match=r"'count' counts up by one.*--column votes=count"):
        read_votes(path)
    assert read_votes(path, columns={"votes": "count"}).counts.sum() == sum(trial for _, trial in rows)


def test_memory_is_independent_of_longest_id(write_file):
    rows = "".join(f"a{row},b{row},c{row},{row % 9}\n" for row in range(2_000))
    peaks = []
    for long_id in ("x", "x" * 300):
        path = write_file(f"anchor,nearer,farther,listener\n{rows}{long_id},y,z,{long_id}\n")
        tracemalloc.start()
        read_votes(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
