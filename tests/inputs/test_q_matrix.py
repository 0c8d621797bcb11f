import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.inputs.q_matrix import align_q_matrix

TEXT = "item,add,carry\ncalm,1,0\nworry,0,1\nat ease,1,1\nmüde,0,1\n"
Q = pd.DataFrame(
    {"add": [1, 0, 1, 0], "carry": [0, 1, 1, 1]},
    pd.Index(["calm", "worry", "at ease", "müde"], name="item"),
)
SAVED = {
    "clean": TEXT,
    "spreadsheet": "\ufeffMy Q-matrix;;\r\n;;\r\n"
    + TEXT.replace(",", ";").replace(";1", ";1,0")
    + ";;\n",
    "notes": Q.assign(Remarks=["checked", None, None, "new"]).to_csv(),
    "empty corner": TEXT.removeprefix("item"),
    "other corner": TEXT.replace("item", "Aufgabe"),
    "blanks for zeros": TEXT.replace("0", ""),
    "R's row numbers": Q.reset_index().rename(index=lambda j: j + 1).to_csv(),
    "names last": Q.assign(item=Q.index).to_csv(index=False),
    "truth values": Q.astype(bool).to_csv(),
    "shuffled and shouted": Q[::-1].rename(index=lambda item: f" {item.upper()}").to_csv(),
    "transposed": Q.T.to_csv(),
    "transposed with a corner": "item" + Q.T.to_csv(),
    "no item names": Q.to_csv(index=False),
    "numbered items": Q.set_axis([1, 2, 3, 4]).to_csv(),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(write, answers, form):
    once = pb.read_q_matrix(write(SAVED[form]))
    pd.testing.assert_frame_equal(pb.read_q_matrix(once), once)
    q_matrix, responses = align_q_matrix(once, answers)
    pd.testing.assert_frame_equal(q_matrix, Q)
    np.testing.assert_array_equal(responses.ranks, answers)


def test_frames_workbooks_and_arrays(answers, tmp_path):
    Q.to_excel(tmp_path / "q.xlsx")
    for source in (Q, Q.T, Q.reset_index(), Q.reset_index()[::-1], Q * 1.0, tmp_path / "q.xlsx"):
        pd.testing.assert_frame_equal(align_q_matrix(source, answers)[0], Q)
    for array in (Q.to_numpy(), Q.to_numpy().tolist()):
        q_matrix = pb.read_q_matrix(array)
        assert (q_matrix.index[0], q_matrix.columns.tolist()) == ("item1", ["A1", "A2"])
        pd.testing.assert_frame_equal(
            align_q_matrix(q_matrix, answers)[0], Q.set_axis(["A1", "A2"], axis=1)
        )
    assert align_q_matrix(Q[::-1], answers.to_numpy())[1].items == tuple(Q.index[::-1])
    with pytest.raises(pb.InputError, match="3 items without names, but the responses have 4"):
        align_q_matrix(Q.to_numpy()[:3], answers)


def test_names_given_after_reading_count(answers):
    q_matrix = pb.read_q_matrix(Q[::-1].to_numpy()).set_axis(Q.index[::-1])
    np.testing.assert_array_equal(align_q_matrix(q_matrix, answers)[0], Q)


def test_numbered_items_match_by_name_first(answers):
    q_matrix, _ = align_q_matrix(Q.set_axis([1, 2, 3, 4]), answers.set_axis([4, 3, 2, 1], axis=1))
    np.testing.assert_array_equal(q_matrix, Q[::-1])


@pytest.mark.filterwarnings("ignore:The Q-matrix leaves out 'JKCREP'")
def test_real_q_matrices_either_way_round(data):
    paths = sorted(data.glob("*/q_matrix.csv"))
    assert len(paths) >= 5
    for path in paths:
        expected = pd.read_csv(path, index_col=0)
        if expected.max(axis=None) > 1:  # attributes with levels
            continue
        for source in (path, expected.T):
            aligned, _ = align_q_matrix(source, path.with_name("responses.csv"))
            pd.testing.assert_frame_equal(aligned, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("worry", "wory"), "Q-matrix names the item 'wory'.*did you mean 'worry'"),
        (TEXT.replace("worry,0,1", "worry,0,0"), "item 'worry' no attribute"),
        (TEXT.replace("worry,0,1", "worry,0,2"), "2 in row 'worry', column 'carry'"),
        (TEXT.replace("worry,0,1", "worry,,1"), "empty cell in row 'worry', column 'add'"),
        (TEXT.replace("worry", "Calm"), "Duplicate item 'calm' and 'Calm'"),
        (TEXT.replace("worry", ""), "no name for item 2"),
        (TEXT.replace("carry", "add"), "Duplicate attribute 'add'"),
        (Q.assign(borrow=0).to_csv(), "attribute 'borrow'"),
        ("item,add\n", "is empty"),
        (Q.to_csv(header=False, index=False), "no header"),
    ],
)
def test_faults_get_one_sentence(write, answers, text, message):
    with pytest.raises(pb.InputError, match=message) as error:
        align_q_matrix(write(text), answers)
    assert "\n" not in str(error.value)
    assert ". " not in str(error.value).replace("...", "")


@pytest.mark.parametrize("n_items", [10, 30, 60])
def test_thirty_attributes_are_refused_on_reading(n_items):
    ones = np.ones((n_items, 30), int)
    named = pd.DataFrame(ones).add_prefix("skill").add_prefix("task ", axis=0)
    for source in (ones, named):
        with pytest.raises(pb.InputError, match="30 attributes, and the limit is 16"):
            pb.read_q_matrix(source)


@pytest.mark.filterwarnings("error")
def test_items_left_out_are_named_but_background_is_not(read, answers):
    frame = answers.assign(id=range(120), age=20, gender=1, town="Ulm")
    assert align_q_matrix(Q, frame)[1].items == tuple(Q.index)
    for data in (frame, read(answers)):
        with pytest.warns(UserWarning, match="leaves out 'müde', so"):
            assert align_q_matrix(Q[:3], data)[1].items == tuple(Q.index[:3])
    align_q_matrix(Q[:3], read(answers, items=Q.index[:3]))


def test_crosses_among_blanks_are_ones(tmp_path):
    (tmp_path / "q.csv").write_text("Task;add;halve\nt1;x;\nt2;;X\nt3;✓;x\n", "utf-8")
    assert pb.read_q_matrix(tmp_path / "q.csv").to_numpy().tolist() == [[1, 0], [0, 1], [1, 1]]
    (tmp_path / "q.csv").write_text("Task;add;halve\nt1;1;x\nt2;;1\nt3;1;1\n", "utf-8")
    with pytest.raises(pb.InputError, match="has 'x' in row 't1'"):
        pb.read_q_matrix(tmp_path / "q.csv")
