import gzip
import io
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import polybayes as pb

CLEAN = "id,a,b,c\np1,0,1,2\np2,1,,0\np3,2,0,1\np4,0,2,2\n"
RANKS = [[0, 1, 2], [1, -1, 0], [2, 0, 1], [0, 2, 2]]
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces as separator": CLEAN.replace(",,", ",NA,").replace(",", " "),
    "decimal commas": "id;a;b;c\np1;0,0;1,0;2,0\np2;1,0;;0,0\np3;2,0;0,0;1,0\np4;0,0;2,0;2,00\n",
    "decimal points": CLEAN.replace(",1", ",1.0").replace("2\n", "2.00\n"),
    "remarks": CLEAN.replace("\n", ",fine\n").replace("c,fine", "c,Remarks"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Mood survey\n\n" + CLEAN,
    "title with commas": "Mood survey, wave 2, spring\n" + CLEAN,
    "padded title": "Mood survey,,,\n,,,\n" + CLEAN,
    "notes": '"Mood\nsurvey",,,\nExported:,2024-01-01,,\n' + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "rows of empty cells": CLEAN.replace("p3", ",,,\np3") + ",,,\n,,,\n",
    "stray spaces": CLEAN.replace(",", " , ").replace("p2", "\xa0p2"),
    "quotes": CLEAN.replace("id,a", '"id", "a"').replace("p1,0", '"p1","0"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("c,", "c"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "R's write.csv": CLEAN.replace("id", '""').replace(",,", ",NA,"),
    "R's write.table": CLEAN.replace("id,", "").replace(",,", ",NA,"),
    "SPSS's full stop": CLEAN.replace(",,", ",.,"),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_result(read, write, form):
    responses = read(write(SAVED[form]))
    assert responses.items == ("a", "b", "c")
    assert responses.index.tolist() == ["p1", "p2", "p3", "p4"]
    assert responses.ranks.tolist() == RANKS
    assert set(responses.categories.values()) == {(0, 1, 2)}


def test_without_ids_empty_cells_are_a_respondent_and_a_blank_line_is_not(read, write):
    responses = read(write("a,b\n0,1\n\n,\n1,0\nNA,NA\n\n"))
    assert responses.ranks.tolist() == [[0, 1], [-1, -1], [1, 0], [-1, -1]]


def test_blank_line_of_a_single_column_is_a_missing_answer(read, write):
    assert read(write("a\n0\n\n1\n")).ranks.tolist() == [[0], [-1], [1]]


def test_items_may_be_numbered(read, write):
    assert read(write("1,2,3\n1,2,3\n2,3,1\n")).items == ("1", "2", "3")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        (CLEAN + "Total,3,3,5\n", r"Row 5 \('Total'\).*skip_rows=\[5\]"),
        ("0,1,1\n1,0,0\n", "no header"),
        ("p1,0,1,1\np2,1,0,0\n", "no header"),
        ("a,b,c\n0,1,1\n1,0\n1,1,0\n", "2 cells in line 3"),
        ("a,b,c\n0,1,1\n1,0,1,1\n1,1,0\n", "4 cells in line 3"),
        ("a,b\n" + "0,1\n1,0\n" * 50 + "1,0,1\n", "3 cells in line 102"),
        ("Title\n" + CLEAN + "End of export\n", "1 cell in line 7"),
        ("a,b,a\n0,1,1\n1,0,0\n", "Duplicate item 'a'"),
        ("a,b,A \n0,1,1\n1,0,0\n", "Duplicate item 'a' and 'A'"),
        ("a,,c\n0,1,1\n1,0,0\n1,0,0\n", "no name"),
        (CLEAN + CLEAN.replace("p", "q"), r"skip_rows=\[5\]"),
        (CLEAN.replace("p3", "p1"), "Duplicate id 'p1'"),
        (CLEAN.replace("p3", ""), "Row 3 .* no id"),
        ('a,b\n0,1\n1,"0\n', "cannot be read"),
    ],
)
def test_faults_are_named(read, write, text, message):
    with pytest.raises(pb.InputError, match=message):
        read(write(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_naming(read, write, encoding):
    path = write(CLEAN.replace(",a", ",müde"), encoding=encoding)
    with pytest.raises(pb.InputError, match="`encoding`"):
        read(path)
    assert read(path, encoding=encoding).items == ("müde", "b", "c")


def test_absent_and_damaged_files(read, write, tmp_path):
    with pytest.raises(pb.InputError, match="does not exist"):
        read(tmp_path / "absent.csv")
    with pytest.raises(pb.InputError, match="is a folder"):
        read(tmp_path)
    for name in ["x.xlsx", "x.sav", "x.parquet", "x.csv.gz"]:
        with pytest.raises(pb.InputError, match="cannot be read"):
            read(write(CLEAN, name))


def test_compressed_and_open_files(read, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert read(tmp_path / "a.csv.gz").ranks.tolist() == RANKS
    assert read(io.StringIO(CLEAN)).ranks.tolist() == RANKS


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        (["007", "7", "08"], ["007", "7", "08"]),
        (["3", "1", "20"], [3, 1, 20]),
        (["=1+1", "NA", "x"],) * 2,
    ],
)
def test_ids_stay_as_typed(read, write, typed, ids):
    text = "who,a\n" + "".join(f"{name},{i % 2}\n" for i, name in enumerate(typed))
    assert read(write(text), id=" WHO").index.tolist() == ids


def test_excel(read, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Cover": ["Exported today"]}).to_excel(book, sheet_name="cover", index=False)
        pd.DataFrame({"x": [0, 1], "y": [1, 0]}).to_excel(book, sheet_name="other", index=False)
        frame = pd.read_csv(io.StringIO(CLEAN))
        frame.to_excel(book, sheet_name="wave 2", index=False, startrow=2, startcol=1)
        book.sheets["wave 2"]["A1"] = "Mood survey"
    responses = read(path, sheet="wave 2")
    assert (responses.items, responses.ranks.tolist()) == (("a", "b", "c"), RANKS)
    assert responses.index.tolist() == ["p1", "p2", "p3", "p4"]
    assert read(path).items == ("x", "y")
    with pytest.raises(pb.InputError, match="wave 3"):
        read(path, sheet="wave 3")


def test_spss_declared_missing_values(read, tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN)).fillna(9)
    labels = {"a": {0: "never", 1: "sometimes", 2: "always"}}
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(frame, path, missing_ranges={"b": [9]}, variable_value_labels=labels)
    assert read(path).ranks.tolist() == RANKS


def test_parquet_keeps_index_and_order_of_text(read, tmp_path):
    order = ["never", "sometimes", "always"]
    frame = pd.read_csv(io.StringIO(CLEAN), index_col="id")
    frame["a"] = pd.Categorical.from_codes(frame["a"], order, ordered=True)
    frame.to_parquet(tmp_path / "a.parquet")
    responses = read(tmp_path / "a.parquet")
    assert responses.ranks.tolist() == RANKS
    assert responses.categories["a"] == tuple(order)
    assert responses.index.equals(frame.index)


def test_a_missing_extra_is_named(read, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(pb.InputError, match=r"polybayes\[files\]"):
        read(write("", "a.sav"))


def test_wide_sparse_booklets(read, tmp_path):
    codes = np.random.default_rng(0).integers(0, 2, (200, 300)).astype(float)
    codes[np.random.default_rng(1).random(codes.shape) < 0.7] = np.nan
    pd.DataFrame(codes).add_prefix("i").to_csv(tmp_path / "a.csv")
    np.testing.assert_array_equal(read(tmp_path / "a.csv").ranks, np.nan_to_num(codes, nan=-1))
