"""Other programs' files, files without a header, and files that would run away."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata

import polybayes as pb
from polybayes.inputs import typed_files, workbooks


@pytest.fixture
def clean(scale):
    return scale((0, 1, 2), 40, 4)


@pytest.fixture
def book(clean):
    book = openpyxl.Workbook()
    book.active.title = "answers"
    for row in [list(clean), *clean.to_numpy().tolist()]:
        book.active.append(row)
    return book


WRITERS = {
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "xpt": pyreadstat.write_xport,
    "por": pyreadstat.write_por,
    "rds": lambda frame, path: rdata.write_rds(path, frame),
    "RData": lambda frame, path: rdata.write_rda(path, {"answers": frame, "n": 40}),
    "rda": lambda frame, path: rdata.write_rda(path, {"a": frame}, compression="xz"),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_statistical_packages(read, clean, tmp_path, suffix):
    frame, path = clean.mask(clean.index.to_series() == 3, axis=0), tmp_path / f"a.{suffix}"
    WRITERS[suffix](frame, path)
    found = read(path).to_frame().rename(columns=str.lower)
    pd.testing.assert_frame_equal(found, frame, check_index_type=False)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(pb.InputError, match="cannot be read"):
        read(path)


def test_an_r_file_with_several_tables(read, clean, tmp_path):
    items = pd.Index(clean.columns, dtype=object)
    q_matrix = pd.DataFrame({"add": [1, 0, 1, 1], "carry": [0, 1, 0, 1]}, items)
    rdata.write_rda(tmp_path / "a.rda", {"test": {"data": clean, "q": q_matrix}})
    with pytest.raises(pb.InputError, match=r"'test\$data' and 'test\$q'.*`sheet`"):
        read(tmp_path / "a.rda")
    np.testing.assert_array_equal(read(tmp_path / "a.rda", sheet="test$data").ranks, clean)
    assert pb.read_q_matrix(tmp_path / "a.rda", sheet="test$q").to_dict() == q_matrix.to_dict()


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.txt", "a.csv"])
@pytest.mark.parametrize("lines", [False, True])
def test_json_is_named(read, write, clean, name, lines):
    with pytest.raises(pb.InputError, match="JSON.*not read"):
        read(write(clean.to_json(orient="records", lines=lines), name))


def test_parquet_loses_the_order_of_numbers(read, clean, tmp_path):
    clean.astype(pd.CategoricalDtype([2, 1, 0], ordered=True)).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(pb.InputError, match=r"'v0'.*categories=\[2, 1, 0\]"):
        read(tmp_path / "a.parquet")
    responses = read(tmp_path / "a.parquet", categories=[2, 1, 0])
    for found in (responses, responses.coding.apply(tmp_path / "a.parquet")):
        np.testing.assert_array_equal(found.ranks, 2 - clean)


def test_hidden_sheets_are_passed_over(read, book, clean, tmp_path):
    old = book.create_sheet("old", 0)
    for row in (["a", "b"], [0, 1], [1, 0]):
        old.append(row)
    old.sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    responses = read(tmp_path / "a.xlsx")
    np.testing.assert_array_equal(responses.ranks, clean)
    assert "sheet 'answers'" in repr(responses)
    assert read(tmp_path / "a.xlsx", sheet="old").items == ("a", "b")


@pytest.mark.parametrize(
    ("cell", "code"), [("#REF!", "#REF!"), ("#DIV/0!", "#DIV/0!"), ("=A3", "#UNCALCULATED!")]
)
def test_error_cells_are_not_missing_answers(read, book, tmp_path, cell, code):
    book.active["B3"] = cell
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(pb.InputError, match=rf"'v1' .*row 2.*missing=\['{code}'\]"):
        read(tmp_path / "a.xlsx")
    assert np.argwhere(read(tmp_path / "a.xlsx", missing=code).ranks < 0).tolist() == [[1, 1]]


def test_formulas_give_their_stored_values(read, book, tmp_path):
    book.active["B3"], book.active["C3"] = "=1+1", '=""'
    book.save(tmp_path / "a.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx") as old,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new,
    ):
        for name in old.namelist():
            text = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            text = text.replace(b"1+1</f><v>", b"1+1</f><v>2")
            new.writestr(name, text.replace(b'r="C3"', b'r="C3" t="str"'))
    assert read(tmp_path / "b.xlsx").ranks[1, 1:3].tolist() == [2, -1]


@pytest.mark.parametrize("cell", ["XFD1048576", "XFD2", "A900000"])
def test_a_far_cell_is_refused_unless_it_is_empty(read, book, clean, tmp_path, cell):
    book.active[cell].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    np.testing.assert_array_equal(read(tmp_path / "a.xlsx").ranks, clean)
    book.active[cell] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(pb.InputError, match=f"cell [A-Z]+{cell.lstrip('XFDA')}, past the limits"):
        read(tmp_path / "a.xlsx")


def test_what_unpacks_past_the_limit_is_refused(read, book, clean, tmp_path, monkeypatch):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(clean.to_csv().encode()))
    book.save(tmp_path / "a.xlsx")
    rdata.write_rds(tmp_path / "a.rds", clean)
    for module in (typed_files, workbooks):
        monkeypatch.setattr(module, "MAX_UNPACKED_BYTES", 100)
    for name in ("a.csv.gz", "a.xlsx", "a.rds"):
        with pytest.raises(pb.InputError, match="unpack.*limit"):
            read(tmp_path / name)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("ids", [False, True])
def test_without_a_header(read, clean, tmp_path, suffix, ids):
    frame, path = clean.rename(index="p{}".format).astype("Int64"), tmp_path / f"a.{suffix}"
    frame.iloc[0] = [1, None, 1, 0]
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path, header=False, index=ids)
    with pytest.raises(pb.InputError, match="header=False"):
        read(path)
    for items in (None, list("abcd")):
        responses = read(path, header=False, items=items)
        assert responses.items == tuple(items or ["item1", "item2", "item3", "item4"])
        assert responses.index[0] == ("p0" if ids else 0)
        for found in (responses, responses.coding.apply(path)):
            np.testing.assert_array_equal(found.ranks, frame.fillna(-1))


def test_first_rows_that_could_be_either(read, write):
    words = write("low,high,mid\n" + "mid,low,high\nhigh,mid,low\nlow,high,mid\n")
    with pytest.raises(pb.InputError, match="header=False"):
        read(words, categories=["low", "mid", "high"])
    numbers = write("1,2,4\n1,2,4\n2,1,1\n")
    with pytest.raises(pb.InputError, match="header=True"):
        read(numbers)
    assert read(numbers, header=True).items == ("1", "2", "4")


@pytest.mark.parametrize("words", [None, ["nie", "oft", "immer"]])
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "frame"])
def test_question_texts_below_the_header(read, clean, tmp_path, words, suffix):
    body = clean.map((words or [0, 1, 2]).__getitem__).rename(index="R_{}".format)
    texts = [[f"Wie oft, {name}?" for name in clean], [f'{{"ImportId":"{n}"}}' for n in clean]]
    top = pd.DataFrame(texts, ["Antwort-ID", '{"ImportId":"_recordId"}'], clean.columns)
    frame, source = pd.concat([top, body]).rename_axis("ResponseId"), tmp_path / f"a.{suffix}"
    (frame.to_excel if suffix == "xlsx" else frame.to_csv)(source)
    responses = read(pd.read_csv(source) if suffix == "frame" else source, categories=words)
    np.testing.assert_array_equal(responses.ranks, clean)
    assert responses.index.tolist() == body.index.tolist()
    assert "further header rows (2)" in repr(responses)


def test_a_first_respondent_with_words_is_no_header(read, write):
    text = "id,a,b,c\nann,absent,absent,absent\nbo,0,1,1\ncy,1,0,0\n"
    assert read(write(text), missing="absent").index.tolist() == ["ann", "bo", "cy"]


def test_empty_rows_at_the_end_are_nobody(read, write, clean):
    responses = read(write(clean.to_csv(index=False) + ",,,\n" * 30 + " , ,,\n"))
    np.testing.assert_array_equal(responses.ranks, clean)


@pytest.mark.parametrize(
    ("text", "options", "n"),
    [
        ('Muster;Anzahl\n"0012";3\n"1100";1\n', {"count": "Anzahl"}, 4),
        ("Nr,Antworten\n001,0012\n002,1100\n", {"id": "Nr"}, 2),
        ("0012\n1100\n", {}, 2),
        ("0012\n1100\n", {"header": False}, 2),
    ],
)
def test_patterns_of_digits(read, write, text, options, n):
    responses = read(write(text), **options)
    for found in (responses, responses.coding.apply(write(text))):
        assert found.to_frame().to_numpy().tolist() == [[0, 0, 1, 2], [1, 1, 0, 0]]
        assert found.n_respondents == n


@pytest.mark.parametrize(
    "text",
    [
        "id,a,b\nann,0,1\nsecret,1,0,1\nbo,1,0\n",
        "id,a,b,c\nann,0,1,1\nsecret,1\n",
        'id,a,b,c\nann,0,1,1\n"secret,1,0,1"\n',
        "secret,0,1,1\nann,1,0,0\n",
        "id:a:b:c\nsecret:0:1:1\nann:1:0:0\n",
    ],
)
def test_an_error_quotes_nobodys_line(read, write, text):
    with pytest.raises(pb.InputError) as error:
        read(write(text))
    assert "secret" not in str(error.value).rpartition("table.csv")[2]
