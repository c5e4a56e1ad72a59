import csv
import gzip
import io
import pickle
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from musicrepro.errors import InputError
from musicrepro.io import limits, read_table, write_csv

CLEAN = "song_id,score\n007,0.5\nNA,-1200\nBjörk,3\nMylène €,1e-3\n"
ROWS = [["Song ID", "Score"], ["007", 0.5], ["NA", -1200], ["Björk", 3], ["Mylène €", 0.001]]


@pytest.fixture(scope="module")
def read_scores(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "my.file"

    def read_scores(content, encoding=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(path, {"scores": ["song_id", "score"]}, encoding)
        return table.get_ids("song_id").tolist(), table.get_numbers("score").tolist()

    return read_scores


def make_zip(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def make_workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def format_scores(cells, separator=";"):
    return f"song_id{separator}score\n" + "".join(f'x{separator}"{cell}"\n' for cell in cells)


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows text": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "spaces": CLEAN.replace(",", " , ").replace("song_id", " Song ID"),
    "title": "My test, 2024\nsep=,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n , \n"),
    "trailing separators": CLEAN.replace("\n", ",,\n").replace("score,,", "score"),
    "index and extra columns": "".join(f',"a\nnote",{line}\n' for line in CLEAN.splitlines()),
    "two files joined": CLEAN.replace("Björk", "\ufeffsong_id,score\nBjörk"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip from a Mac": make_zip({"d/": "", "d/t.csv": CLEAN, "__MACOSX/d/._t.csv": "x"}),
    "xlsx": make_workbook([["Notes"]], [["Title"], [], *ROWS]),
    "parquet": pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_parquet(),
    "parquet with an index": pd.DataFrame(ROWS[1:], columns=ROWS[0]).set_index("Song ID").to_parquet(),
    "zipped xlsx": make_zip({"t.xlsx": make_workbook(ROWS)}),
}


@pytest.mark.parametrize("form", VARIANTS)
def test_saved_variants_match_clean_file(read_scores, form):
    assert read_scores(VARIANTS[form]) == (["007", "NA", "Björk", "Mylène €"], [0.5, -1200, 3, 0.001])


@given(
    st.dictionaries(
        st.text("aZ09 ,;\t\"'#<$€éÀß坂Ч🎵", min_size=1, max_size=8).map(str.strip).filter(bool),
        st.floats(allow_nan=False, allow_infinity=False),
        min_size=1,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_csv_module_output_round_trips(read_scores, rows, separator, mark, encoding):
    rows |= {"shows the decimal mark": 0.5}
    writer = csv.writer(stream := io.StringIO(), delimiter=separator)
    writer.writerows(
        [("score", "song_id"), *((repr(x).replace(".", mark), name) for name, x in rows.items())]
    )
    assert read_scores(stream.getvalue().encode(encoding)) == (list(rows), list(rows.values()))


def test_explicit_encoding_is_used(read_scores):
    assert read_scores("song_id,score\nЧайф,1\n".encode("koi8-r"), "koi8-r") == (["Чайф"], [1])
    with pytest.raises(InputError, match="cannot be read as klingon"):
        read_scores(CLEAN, "klingon")


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.234"], ",", [1.234]),
        (["1.234", "0.5"], ";", [1.234, 0.5]),
        (["1.234", "0,5"], ";", [1234, 0.5]),
        (["1,234", "0,123"], ";", [1.234, 0.123]),
        (["1,234", "1,234,567.5"], ",", [1234, 1234567.5]),
        (["1\u00a0234,5", "−2", ",5", "1,5E+2"], ";", [1234.5, -2, 0.5, 150]),
    ],
)
def test_other_cells_determine_decimal_mark(read_scores, cells, separator, expected):
    assert read_scores(format_scores(cells, separator))[1] == expected


INVALID_FILES = {
    "row 3: 'score' is '1,234', where the mark could be decimal": format_scores(["7", "1,234"], ","),
    "row 2: 'score' is '1.234', where the mark could be decimal": format_scores(["1.234"]),
    "row 4: 'score' is '0,5', but other cells use the other decimal mark": format_scores(
        ["0.5", "1.5", "0,5"]
    ),
    "row 2: 'score' is '1e999', which is too large": format_scores(["1e999"]),
    "row 2: 'score' is '1_0', but a number is needed": format_scores(["1_0"]),
    "row 5: 'score' is 'nan'": "Title\n\nsong_id,score\n\na,nan\n",
    "sheet 'Sheet1', row 4: 'Score' is empty": make_workbook([[], ROWS[0], [], ["a"]]),
    "row 2: column 3 is '5', beyond the header's last name": "song_id,score\na,0,5\n",
    "row 62: more cells than the header has": "song_id,score\n" + "a,1\n" * 60 + "a,1,2,3,4\n",
    "row 3: a quotation mark is never closed": 'song_id,score\na,1\n"b,2\nc,3\n',
    "row 2: 'song_id' is .*, but an id cannot span lines": 'song_id,score\n"a\nb",2\n',
    "row 2: 'song_id' is '1.23E.11', an id that a spreadsheet has rounded": "song_id,score\n1.23E+11,1\n",
    "row 2: 'song_id' is 'x+…', but an id is limited to 300": f"song_id,score\n{'x' * 301},1\n",
    "row 1: this looks like data, but the header is in row 2": "1,2,3\nsong_id,score,z\nx,2,3\n",
    "2 columns could be 'score': 'score', 'Score'": "song_id,score,Score\na,1,2\n",
    "commas, semicolons or tabs. It starts with .song_id.score": "song_id|score\na|1\n",
    "row 2: a quotation mark opens a cell, but the next": 'song_id,score\n"a,1\n"b,2\n',
    "row 2: 'Song ID' is empty": make_workbook([ROWS[0], ["#N/A", 1]]),
    "row 2: a quotation mark joins lines": 'song_id,score,title,note\na,1,"Open\nb,2,Mix 12"\n',
    "is empty": b"",
    "no rows below its header": "song_id,score\n\n",
    "null characters": CLEAN.encode("utf-16-le"),
    "cannot be read as UTF-8, UTF-16 or Windows-1252.*--encoding": b"song_id,score\n\x81\x8d,1\n",
    "holds 2 files": make_zip({"a.csv": CLEAN, "b.csv": CLEAN}),
    "cannot be read: Compressed file ended": gzip.compress(CLEAN.encode())[:-12],
    "cannot be read: File is not a zip": make_zip({"a.csv": CLEAN})[:-30],
    "cannot be read as an xlsx workbook": make_zip({"xl/workbook.xml": "damaged"}),
    "Keep one sheet": make_workbook(ROWS, ROWS),
    "is a Python pickle. The supported formats are": pickle.dumps(ROWS),
    "is a NumPy .npy file": b"\x93NUMPY\x01\x00",
    "is an OpenDocument file": make_zip({"mimetype": "", "content.xml": ""}),
    "looks like JSON": '[{"song_id": "a", "points": 1}]',
    "cannot be read as Parquet": VARIANTS["parquet"][:-20],
    "row 2: 'score' is empty": pd.DataFrame({"song_id": ["a", "b"], "score": [1, None]}).to_parquet(),
    "row 1: this looks like data, so the file has no header.*separated by tabs": "196\t242\t3\n186\t302\t3\n",
    "row 1: this looks like data, so the file has no header.*separated by commas": "x,y\ny,x\n",
    "the header is in row 51, but must be within the first 50": "A comment\n" * 50 + CLEAN,
    "header is separated by commas, but the rows below it by tabs": "song_id,score\na\t1\nb\t2\n",
    "row 3: this is Qualtrics' row": 'song_id,score\nSong,Score?\n"{""ImportId"":""QID1""}",x\na,1\n',
    "old or password-protected Excel file": b"\xd0\xcf\x11\xe0\xa1\xb1",
}


@pytest.mark.parametrize("message", INVALID_FILES)
def test_errors_name_file_row_and_cause(read_scores, message):
    with pytest.raises(InputError, match=rf"my\.file.*{message}"):
        read_scores(INVALID_FILES[message])


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("opening_index", range(3))
@pytest.mark.parametrize("closing_index", range(3))
@pytest.mark.parametrize("last_name", [[], ["never filled"]])
def test_stray_quotes_never_merge_rows(read_scores, separator, opening_index, closing_index, last_name):
    rows = [["song_id", "title", "score", *last_name], ["z", '"Two\nlines"', "0"]]
    rows += [[name, "Plain", "1"] for name in "abcd"]
    rows[2][opening_index] = '"' + rows[2][opening_index]
    rows[4][closing_index] += ' 12"'
    for between in (rows[3:4], []):
        with pytest.raises(InputError, match="row 3: a quotation mark joins lines"):
            read_scores("\n".join(map(separator.join, rows[:3] + between + rows[4:])))


@pytest.mark.parametrize("separator", ",;\t")
def test_partial_quotes_are_literal(read_scores, separator):
    ids = ['"Big" Band', "Big Band", 'Big "Band"', '"Big" and "Small"', '12" mix']
    assert (
        read_scores(f"song_id{separator}score\n" + "".join(f"{name}{separator}1\n" for name in ids))[0] == ids
    )


def test_quoted_cell_may_hold_separators_and_newlines(read_scores):
    assert read_scores('song_id,score,note\n"a" , 1,"Good, but\n\nloud, I think"\nb,2,') == (
        ["a", "b"],
        [1, 2],
    )


def make_sparse_workbook(cells):
    book = openpyxl.Workbook()
    for address, value in ({"A1": "song_id", "B1": "score", "A2": "a", "B2": 1} | cells).items():
        book.active[address] = value
    book.save(stream := io.BytesIO())
    return stream.getvalue()


OVERSIZED_FILES = {
    "sheet 'Sheet' spans at least": lambda: make_sparse_workbook({"XFD1048576": 1}),
    "sheet 'Sheet' spans .* nearly all are empty": lambda: make_sparse_workbook(
        {f"XFD{n}": 1 for n in range(60, 999)}
    ),
    "spans at least 190,": lambda: "song_id,score," + ",".join(map(str, range(2001))) + "\na,1" * 95_000,
    "limit of 50,000 columns": lambda: "song_id,score" + "," * 10**6,
}


@pytest.mark.parametrize("message", OVERSIZED_FILES)
def test_sparse_table_is_rejected_in_bounded_memory(read_scores, monkeypatch, message):
    monkeypatch.setattr(limits, "MAX_SPARSE_CELLS", 50_000)  # tracing memory is slow
    content = OVERSIZED_FILES[message]()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_scores(content)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@given(st.lists(st.sampled_from([*(bytes([b]) for b in b'a1.,;"\n\r\t \x00\xe9'), b"song_id,score\n"])))
def test_random_bytes_raise_only_input_error(read_scores, fragments):
    try:
        ids, values = read_scores(b"song_id,score\n" + b"".join(fragments))
    except InputError as error:
        assert "my.file" in str(error)
    else:
        assert len(ids) == len(values) > 0


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be read: No such file"):
        read_table(tmp_path / "absent.csv", {"any": ["id"]})


@pytest.mark.parametrize("compress", [bytes, gzip.compress, lambda content: make_zip({"a.csv": content})])
def test_size_limit_applies_after_decompression(read_scores, monkeypatch, compress):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000)
    with pytest.raises(InputError, match="more than the limit of 1,000 bytes"):
        read_scores(compress(format_scores(["1"] * 500).encode()))


def test_size_limit_applies_to_nested_workbook(read_scores, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    inner = make_workbook(ROWS)
    assert len(inner) < 10_000
    with pytest.raises(InputError, match="more than the limit of 10,000 bytes"):
        read_scores(make_zip({"t.xlsx": inner}))


def test_cell_count_is_limited(read_scores, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="cells, and the limit is 100"):
        read_scores(format_scores(["1"] * 500))


def test_write_csv_escapes_formulas_but_not_numbers(tmp_path):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1"]
    frame = pd.DataFrame(
        {
            "=name": [*formulas, "-5", "Björk"],
            "category": pd.Categorical(["=x"] * 8),
            "mixed": ["=x", *[-1] * 7],
            "score": np.full(8, -0.25),
        },
        index=pd.Index(["@id"] * 8, name="id"),
    )
    original = frame.copy()
    write_csv(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["id", "'=name", "category", "mixed", "score"]
    assert rows[0] == ["'@id", "'=1+1", "'=x", "'=x", -0.25]
    assert rows[-1] == ["'@id", "Björk", "'=x", -1, -0.25]
    assert [row[1] for row in rows[:-1]] == [f"'{text}" for text in formulas] + ["-5"]
    assert frame.equals(original)


def test_write_csv_omits_integer_index(tmp_path):
    write_csv(pd.DataFrame({"a": [1, 2, 3]}).iloc[[2, 0, 1]], tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").to_dict("list") == {"a": [3, 1, 2]}
