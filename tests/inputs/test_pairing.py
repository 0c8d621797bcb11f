"""Items meet by name, whatever holds the names; by position only aloud."""

import numpy as np
import pandas as pd
import pyarrow
import pytest
import xarray as xr

import polybayes as pb
from polybayes.inputs.q_matrix import align_q_matrix
from polybayes.inputs.structure import align_structure

Q = pd.DataFrame({"add": [1, 0, 1, 0], "carry": [0, 1, 1, 1]}, pd.Index(list("wxyz"), name="item"))
HOLDERS = {
    "DataArray": xr.DataArray,
    "Dataset": lambda frame: frame.to_xarray(),
    "Arrow": pyarrow.table,
    "records": lambda frame: frame.reset_index().to_dict("records"),
    "dict of dicts": lambda frame: frame.to_dict(),
    "structured array": lambda frame: frame.to_records(),
    "named tuples": lambda frame: list(frame.reset_index().itertuples(index=False)),
    "rows": lambda frame: [row for _, row in frame.iterrows()],
}


@pytest.fixture
def clean(scale):
    return scale(n_items=4).set_axis(list("wxyz"), axis=1)


@pytest.mark.parametrize("holder", HOLDERS)
def test_names_are_kept(clean, holder):
    hold = HOLDERS[holder]
    q_matrix, responses = align_q_matrix(hold(Q), hold(clean[list("zxwy")]))
    pd.testing.assert_frame_equal(q_matrix, Q.loc[list("zxwy")], check_column_type=False)
    np.testing.assert_array_equal(responses.ranks, clean[list("zxwy")])
    states = pd.DataFrame(np.tri(5, 4, -1, int), columns=list("wxyz")).rename_axis("state")
    levels, _ = align_structure(hold(states), clean[list("zxwy")])
    np.testing.assert_array_equal(levels, states[list("zxwy")])


def test_pairing_by_position_is_said(read, clean, capsys):
    for q_matrix, data in [(Q.to_numpy(), clean), (Q, clean.to_numpy()), (Q, read(clean.values))]:
        aligned, responses = align_q_matrix(q_matrix, data)
        assert responses.items == tuple("wxyz")
        np.testing.assert_array_equal(aligned, Q)
        assert "paired by position: 'w', 'x', 'y' and 'z'" in capsys.readouterr().out
    align_q_matrix(Q, clean)
    align_q_matrix(Q.to_numpy(), xr.DataArray(clean.to_numpy()))
    assert capsys.readouterr().out == ""


def test_a_log_has_no_order(read, clean):
    log = clean.rename_axis("id").reset_index().melt("id").sample(frac=1, random_state=1)
    options = {"id": "id", "long": ("variable", "value")}
    for align, model in [(align_q_matrix, Q.to_numpy()), (align_structure, np.eye(4, dtype=int))]:
        with pytest.raises(pb.InputError, match="long data have no order.*`items`"):
            align(model, read(log, **options))
    for responses in (read(log, items=Q.index, **options), read(log, **options).select(Q.index)):
        assert align_q_matrix(Q.to_numpy(), responses)[0].to_numpy().tolist() == Q.values.tolist()


def test_numbered_attributes_are_not_numbered_items(write, clean):
    answers = clean.set_axis([1, 2, 3, 4], axis=1)
    numbered = Q.set_axis([1, 2], axis=1)
    for table in (numbered, numbered.T.set_axis([1, 2, 3, 4], axis=1)):
        np.testing.assert_array_equal(
            align_q_matrix(write(table.to_csv(index=False)), answers)[0], Q
        )


@pytest.mark.parametrize(
    "text",
    [
        "item,skill\nw,add\nx,carry\ny,add\ny,Carry\nz,carry\n",
        "Fertigkeit;item\nadd;y\ncarry;x\nadd;w\ncarry;y\ncarry;z\n",
        "tâche,savoirs\nw,add\nx,carry\ny,add; carry\nz,carry\n",
        "item,skills\nw,['add']\nx,['carry']\ny,\"['add', 'carry']\"\nz,['carry']\n",
        'item,skills\nw,[1]\nx,[2]\ny,"[2, 1]"\nz,[2]\n',
        "item;skills\nw;1\nx;2\ny;1,2\nz;2\n",
        "item,skill\nw,0\nx,1\ny,0\ny,1\nz,1\n",
        "item,pattern\nw,10\nx,01\ny,11\nz,01\n",
    ],
)
def test_attributes_listed_by_item(write, clean, text):
    np.testing.assert_array_equal(align_q_matrix(write(text), clean)[0], Q)


def test_lists_in_a_frame():
    lists = pd.DataFrame({"skills": [["add"], ["carry"], ["add", "carry"], ["carry"]]}, Q.index)
    pd.testing.assert_frame_equal(pb.read_q_matrix(lists), Q)


@pytest.mark.parametrize("names", [False, True])
def test_models_without_a_header(write, clean, names):
    path = write(Q.iloc[[2, 0, 1, 3] if names else slice(None)].to_csv(header=False, index=names))
    with pytest.raises(pb.InputError, match="header=False"):
        pb.read_q_matrix(path)
    np.testing.assert_array_equal(align_q_matrix(pb.read_q_matrix(path, header=False), clean)[0], Q)
    states = pd.DataFrame(np.tri(3, 4, -1, int), ["none", "one", "two"])
    found = pb.read_structure(write(states.to_csv(header=False, index=names)), header=False)
    np.testing.assert_array_equal(align_structure(found, clean)[0], states)


@pytest.mark.parametrize(
    "text", ["0000\n1000\n1120\n", "state\n0000\n1000\n1120\n", "name,K\na,0000\nb,1000\nc,1120\n"]
)
def test_states_as_digits(write, text):
    assert pb.read_structure(write(text)).values.tolist() == [[0] * 4, [1, 0, 0, 0], [1, 1, 2, 0]]


def test_a_total_is_no_state(write):
    with pytest.raises(pb.InputError, match="Row 5 .* sum of the others"):
        pb.read_structure(write("state,a,b\nk,0,0\nl,1,2\nm,2,1\nn,2,2\nSumme,5,5\n"))


def test_whatever_takes_a_file_says_what_it_read(write, clean, capsys):
    path = write(clean.to_csv(index=False))
    model = pb.GPDM(write(Q.to_csv(), "q.csv"))
    assert "4 items, 2 attributes\n  File        'q.csv'" in capsys.readouterr().out
    pb.PoLIM(write("w,x\n0,0\n1,0\n1,1\n", "k.csv"))
    assert "3 states, 2 items\n  File        'k.csv'" in capsys.readouterr().out
    _, responses = model.bind(clean)
    for analyse in (model.bind, pb.scalability, responses.coding.apply):
        analyse(path)
        assert capsys.readouterr().out.count("200 respondents, 4 items\n  File ") == 1
    pb.read_q_matrix(path.with_name("q.csv"), verbose=False)
    assert capsys.readouterr().out == ""
