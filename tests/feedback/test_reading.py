from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from musicrepro.errors import InputError
from musicrepro.feedback.ratings import split_ratings
from musicrepro.feedback.reading import read_ratings


@pytest.fixture(scope="module")
def read_text(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("ratings")

    def read_text(text, **options):
        (tmp_path / "r.csv").write_text(text)
        return read_ratings(tmp_path / "r.csv", **options)

    return read_text


def format_likes(values):
    return "user;song;liked\n" + "".join(f"u;s;{value}\n" for value in values.split())


@pytest.mark.parametrize(
    "text",
    [
        "timestamp,user_id,song_id,liked,personalized,spotify_popularity\n"
        "2020-01-02 03:04:05,007,NA,2,1,60\n2020-01-02 03:05:05,8,9,0,2,0\n",
        "id,liked,personalized,song_id,spotify_popularity,timestamp,user_id\n"
        "0,2,1,NA,60,1/2/20 3:04,007\n1,0,2,9,0,1/2/20 3:05,8\n",
        ",timestamp,user_id,song_id,liked,personalized,spotify_popularity,treatment_group\n"
        "0,1/2/20 3:04,007,NA,1,1,60.0,-1\n1,1/2/20 3:05,8,9,0,2,0.0,\n",
        "song,user,Song ID,liked,popularity,personalised\nA title,007,NA,1,60,yes\nA title,8,9,0,0,2\n",
    ],
)
def test_piki_layouts_give_same_table(read_text, text):
    assert read_text(text).iloc[:, :5].to_dict("list") == {
        "user": ["007", "8"],
        "song": ["NA", "9"],
        "liked": [1, 0],
        "popularity": [60, 0],
        "personalized": [1, 2],
    }


@pytest.mark.parametrize(
    "values", ["1 0 2", "1 -1 +1", "TRUE false True", "yes No YES", "Like dislike superlike", "1,0 0,0 1,0"]
)
def test_like_encodings_are_equivalent(read_text, values):
    assert read_text(format_likes(values)).to_dict("list") == {
        "user": ["u"] * 3,
        "song": ["s"] * 3,
        "liked": [1, 0, 1],
    }


def test_threshold_converts_stars_to_likes(read_text):
    assert read_text(format_likes("1 3,5 3 5"), like_threshold=3.5)["liked"].tolist() == [0, 1, 0, 1]
    with pytest.raises(InputError, match="run from 1 to 5, so --like-threshold 7 does not separate"):
        read_text(format_likes("1 5"), like_threshold=7)
    with pytest.raises(InputError, match="like_threshold must be a number"):
        read_text(format_likes("1 5"), like_threshold="4")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("1 2 5", "row 4: 'liked' is '5', and the ratings run from 1 to 5.*--like-threshold"),
        ("1 2", "row 3: 'liked' is '2'.*--like-threshold"),
        ("-1 0 1", "row 3: 'liked' is '0'.*--like-threshold"),
        ("0 0.5 1", "row 3: 'liked' is '0.5'.*--like-threshold"),
        ("yes maybe", "row 3: 'liked' is 'maybe', but .*like/dislike"),
    ],
)
def test_ambiguous_likes_are_rejected(read_text, values, message):
    with pytest.raises(InputError, match=rf"r\.csv, {message}"):
        read_text(format_likes(values))


def test_missing_popularity_is_rejected(read_text):
    with pytest.raises(InputError, match="row 3: 'popularity' is empty"):
        read_text("user,song,liked,popularity\nu,s,1,5\nu,t,0,\n")


@pytest.mark.parametrize("song", ["movieId", "item_id", "track_id"])
def test_movielens_needs_only_threshold(read_text, song):
    ratings = read_text(f"userId,{song},rating,timestamp\n1,3,4.0,964982703\n1,6,2.5,0\n", like_threshold=4)
    assert ratings.to_numpy().tolist() == [
        ["1", "3", 1, datetime(2000, 7, 30, 18, 45, 3)],
        ["1", "6", 0, datetime(1970, 1, 1)],
    ]


@pytest.mark.parametrize("columns", [{"song": "Film"}, {"song_id": "film"}])
def test_column_mapping_overrides_alias(read_text, columns):
    assert read_text("user,song,Film,liked\nu,s,f,1\n", columns=columns)["song"].tolist() == ["f"]


def test_error_names_only_missing_columns(read_text):
    with pytest.raises(InputError, match=r"row 2: .*'film'.\n.*add --column song=HEADER$") as error:
        read_text("My study, 2024\nuserId,film,rating\nu,s,1\n")
    assert not {"user", "liked"} & set(str(error.value).replace("=", " ").split())


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item_id": "track_id", "anchor": "x"}, "no column is known as 'anchor'.*one of user, song, liked"),
        ({"song": "film"}, "--column song=film names no column. The columns are 'user', 'item_id'"),
        ({"song": "item_id", "timestamp": "when"}, "--column timestamp=when names no column"),
        ({"song": "item_id", "user": "item_id"}, "another --column has named"),
        ({}, "2 columns could be 'song': 'item_id', 'track_id'.*--column song=HEADER"),
    ],
)
def test_invalid_column_mapping_is_rejected(read_text, columns, message):
    with pytest.raises(InputError, match=message):
        read_text("user,item_id,track_id,liked\nu,i,t,1\n", columns=columns)


def format_times(*cells):
    return "user;song;liked;timestamp\n" + "".join(f"u;s;1;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    "time_format",
    [
        *("2019-06-21 13:04:00", "2019-06-21T13:04", "2019/06/21 13:04", "2019-06-21T13:04:00.000Z"),
        *("2019-06-21T09:04:00-04:00", "2019-06-21 18:34:00+0530", "2019-06-21 13:04:00 UTC"),
        *("6/21/19 13:04", "06/21/2019 1:04:00 PM", "21.06.2019 13:04", "21-6-19, 13:04"),
        *("1561122240", "1561122240.0", "1561122240000", "43637.544444"),
        *("1561122240000000", "1561122240000000000", "201906211304", "20190621130400"),
        *("21 Jun 2019 13:04", "June 21, 2019 1:04 PM", "21-Jun-19 13:04", "Fri, 21 Jun 2019 13:04:00"),
    ],
)
def test_time_formats_are_equivalent(read_text, time_format):
    assert read_text(format_times(time_format))["timestamp"].tolist() == [datetime(2019, 6, 21, 13, 4)]


@given(
    st.lists(
        st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)).map(lambda t: t.replace(microsecond=0))
    ),
    st.sampled_from(["%m/%d/%y %H:%M:%S", "%d/%m/%Y %I:%M:%S %p", "%d.%m.%y %H:%M:%S"]),
)
def test_one_row_determines_day_month_order(read_text, datetimes, time_format):
    datetimes = [*datetimes, datetime(2019, 6, 21)]
    cells = ["2020-01-02", *(value.strftime(time_format) for value in datetimes)]
    assert read_text(format_times(*cells))["timestamp"].tolist() == [datetime(2020, 1, 2), *datetimes]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1/1/20 3:04", "1/2/20 3:04"], "row 3: .* whether the day or the month comes first"),
        (["6/21/19", "6/22/19", "23/6/19"], "row 4: .* the other way round"),
        (["2019-06-21 01:04Z", "2019-06-21 01:04"], "row 3: .* no time zone"),
        (["2019-06-21", ""], "row 3: 'timestamp' is empty"),
        (["1561122240", "1561122241", ""], "row 4: 'timestamp' is empty"),
        (["2019-02-30", "now", "6/21/19 25:00", "1.56E+12"], "row 2: .* a time is needed.* 3 more"),
        (["99990621010423"], "row 2: .* not Unix time"),
        (["201906210104", "201906220104", "201913210104"], "row 4: .* a time is needed"),
    ],
)
def test_invalid_times_raise_only_when_needed(read_text, cells, message):
    ratings = read_text(format_times(*cells))
    assert "timestamp" not in ratings
    assert len(ratings) == len(cells)
    with pytest.raises(InputError, match=message):
        read_text(format_times(*cells), columns={"timestamp": "timestamp"})
    with pytest.raises(InputError, match=message):
        split_ratings(ratings, by="time")


def test_group_by_keeps_one_column_as_text(read_text):
    text = "user,song,liked,Genre,personalized\nu,s,1,007,0\nu,t,0,,1\n"
    assert read_text(text, group_by="genre")["genre"].tolist() == ["007", "(none)"]
    assert read_text(text, group_by="personalized").equals(read_text(text))
    with pytest.raises(InputError, match=r"--group-by label must name one column.*'Genre'"):
        read_text(text, group_by="label")


def test_numeric_first_row_is_not_accepted_as_header(read_text):
    with pytest.raises(InputError, match="row 1: this row is data"):
        read_text("196\t71\t1\n186\t302\t0\n", columns={"user": "196", "song": "71", "liked": "1"})


def test_cm100k_loads_with_added_header(read_text, downloaded):
    ratings = read_text(
        "user\ttrack\trating\tknown\n" + downloaded("cm100k/data.txt").read_text(), like_threshold=3
    )
    assert (len(ratings), ratings["user"].nunique(), ratings["liked"].sum()) == (103_584, 1_054, 29_624)
    assert set(ratings["known"]) == {0, 1}
