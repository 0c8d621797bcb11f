import csv

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.inputs.formulas import guard, unguard
from polybayes.reports.spreadsheet import write_csv


def test_formulas_are_guarded_and_numbers_stay_numbers(tmp_path):
    ids = pd.Index(["=1+1", "+44 20", "-a", "@b", "-5", "007", 'é,"x"\ny'], name="=id")
    table = pd.DataFrame({"-item": -1.5, "level": [-2, "-", "+", None, 1, "a=b", " =c"]}, ids)
    write_csv(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        first, numbers, levels = zip(*csv.reader(file), strict=True)
    assert first == ("'=id", "'=1+1", "'+44 20", "'-a", "'@b", "-5", "007", 'é,"x"\ny')
    assert numbers == ("'-item", *["-1.5"] * 7)
    assert levels == ("level", "-2", "'-", "'+", "", "1", "a=b", "' =c")


def test_an_index_may_share_its_name_with_a_column(tmp_path):
    write_csv(pd.DataFrame({"id": [0.5]}, pd.Index(["a"], name="id")), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8-sig").split() == ["id,id", "a,0.5"]


def test_a_written_structure_is_read_back_as_it_was(tmp_path):
    states = pd.DataFrame({"=a": ["-", "+"], "@b": [-1, 1]}, pd.Index(["-", "=top"], name="state"))
    write_csv(states, tmp_path / "states.csv")
    assert pb.read_structure(tmp_path / "states.csv").to_dict() == states.to_dict()


@settings(derandomize=True, max_examples=300)
@given(st.text("'=+-@ \t\r1a.", max_size=5))
def test_guarding_is_safe_and_loses_nothing(text):
    guarded = guard(text)
    assert unguard(guarded) == text
    if guarded.lstrip().startswith(tuple("=+-@")) or guarded.startswith(("\t", "\r")):
        assert float(guarded) < 0
