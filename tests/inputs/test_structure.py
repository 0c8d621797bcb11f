import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.inputs.structure import align_structure
from polybayes.limits import MAX_CLASSES

STATES = pd.DataFrame(
    [[0, 0, 0, 0], [1, 0, 2, 0], [2, 1, 2, 3], [3, 3, 3, 3]],
    columns=["calm", "worry", "at ease", "müde"],
)
NAMED = STATES.set_axis(pd.Index(["none", "some", "most", "all"], name="state"))
SAVED = {
    "clean": STATES.to_csv(index=False),
    "row numbers": STATES.to_csv(),
    "named": NAMED.to_csv(),
    "row numbers and names": NAMED.reset_index().to_csv(),
    "names last": NAMED.assign(state=NAMED.index, notes="checked").to_csv(index=False),
    "numbered": STATES.rename_axis("State").to_csv(),
    "other corner": NAMED.rename_axis("Zustand").to_csv(),
    "reordered and shouted": STATES.iloc[:, ::-1].rename(columns=str.upper).to_csv(index=False),
    "spreadsheet": "States;;;\n"
    + (STATES * 1.0).to_csv(index=False, sep=";", decimal=",")
    + ";;;\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(write, answers, form):
    states = pb.read_structure(write(SAVED[form]))
    pd.testing.assert_frame_equal(pb.read_structure(states), states)
    levels, responses = align_structure(states, answers)
    np.testing.assert_array_equal(levels, STATES)
    assert responses.items == tuple(answers)


def test_names_and_arrays(write, answers):
    pd.testing.assert_frame_equal(pb.read_structure(write(SAVED["named"])), NAMED)
    np.testing.assert_array_equal(
        align_structure(pb.read_structure(STATES.values), answers)[0], STATES
    )
    assert align_structure(STATES, answers.to_numpy())[1].items == tuple(STATES)


def test_real_structures(data):
    for name, lowest in {"anxiety10": 1, "doignon_falmagne": 0, "probability1": 0}.items():
        levels, _ = align_structure(data / name / "states.csv", data / name / "responses.csv")
        np.testing.assert_array_equal(levels, pd.read_csv(data / name / "states.csv") - lowest)


@pytest.mark.filterwarnings("ignore:Everyone gave")
def test_small_real_samples_take_the_structures_levels(data):
    states, frame = (pd.read_csv(data / "anxiety10" / f"{n}.csv") for n in ("states", "responses"))
    for seed, n in enumerate([15, 20, 30, 50, 100] * 4):
        levels, responses = align_structure(states, frame.sample(n, random_state=seed))
        pd.testing.assert_frame_equal(
            pb.Responses.from_ranks(levels, responses.categories).to_frame(), states
        )


def test_levels_are_codes_and_come_back_as_ranks(read, answers):
    words = ["never", "rarely", "often", "always"]
    np.testing.assert_array_equal(align_structure(STATES * 2, answers * 2)[0], STATES)
    responses = read(answers.map(words.__getitem__), categories=words)
    np.testing.assert_array_equal(
        align_structure(STATES.map(words.__getitem__), responses)[0], STATES
    )


@pytest.mark.parametrize("reverse", [[], ["calm"]])
@pytest.mark.parametrize("unchosen", [0, 1, 3])
def test_a_level_that_nobody_chose_widens_the_item(read, answers, unchosen, reverse):
    before = read(answers.replace({"calm": {unchosen: 2}}), reverse=reverse)
    levels, responses = align_structure(STATES, before)
    assert responses.categories["calm"] == (0, 1, 2, 3)
    np.testing.assert_array_equal(levels, STATES)
    np.testing.assert_array_equal(responses.ranks, before.to_frame())
    np.testing.assert_array_equal(
        responses.coding.apply(answers).ranks, read(answers, reverse=reverse).ranks
    )


def test_constant_and_empty_items_are_named(answers):
    with pytest.warns(UserWarning, match="same answer to 'calm'"):
        assert align_structure(STATES, answers.assign(calm=0))[1].n_categories[0] == 4
    with pytest.raises(pb.InputError, match="'calm' is empty"):
        align_structure(STATES, answers.assign(calm=np.nan))


def test_a_level_that_the_item_cannot_take(answers):
    with pytest.raises(pb.InputError, match="row 4 gives item 'worry' the level 4.* are 0-3"):
        align_structure(STATES.replace({"worry": {3: 4}}), answers)
    with pytest.raises(pb.InputError, match="item 'worry' the level 3"):
        align_structure(STATES, answers.assign(worry=answers["worry"] % 2))
    with pytest.raises(pb.InputError, match="item 'worry' the level 3"):
        align_structure(STATES, answers.assign(worry=answers["worry"] % 3), {"worry": [0, 1, 2]})
    with pytest.raises(pb.InputError, match="item 'calm' the level 1"):
        align_structure(STATES[1:].floordiv(2).drop_duplicates(), 4 * (answers % 2))
    assert align_structure(STATES.replace({"worry": {3: 4}}), answers, range(5))[0].max() == 4


def test_shifted_codes_are_never_misaligned(answers):
    with pytest.raises(pb.InputError, match="states are coded 0-3 but the responses 1-4"):
        align_structure(STATES, answers + 1)
    with pytest.raises(pb.InputError, match="states are coded 1-4 but the responses 0-3"):
        align_structure(STATES + 1, answers)
    one_zero = answers + 1
    one_zero.loc[0, "müde"] = 0
    with pytest.raises(pb.InputError, match="coded 0-3"):
        align_structure(STATES, one_zero)


def test_merged_responses(read, answers):
    responses = read(answers).merge("calm", [2, 3])
    assert align_structure(STATES, responses)[0][:, 0].tolist() == [0, 1, 2, 2]
    with pytest.raises(pb.InputError, match="rows 1 and 2 are the same once"):
        align_structure(STATES, responses.dichotomize({"at ease": 3}))


@pytest.mark.parametrize(
    ("states", "message"),
    [
        (pd.concat([STATES, STATES[1:2]]), "rows 2 and 5 are duplicates"),
        (pd.concat([NAMED, NAMED[1:2].set_axis(["again"])]), "'some' and 'again' are duplicates"),
        (NAMED.rename(index={"all": "most"}), "Duplicate state 'most'"),
        (STATES.replace({"worry": {1: np.nan}}), "Row 3 .* item 'worry' no level"),
        (STATES.rename(columns={"worry": "fear"}), "structure names the item 'fear'"),
        (STATES.rename(columns={"worry": "calm"}), "Duplicate item 'calm'"),
        (STATES[:0], "is empty"),
        (np.zeros((MAX_CLASSES + 1, 2), int), "65,537 states, and the limit is 65,536"),
    ],
)
def test_faults_are_named(answers, states, message):
    with pytest.raises(pb.InputError, match=message):
        align_structure(states, answers)


@pytest.mark.parametrize("item", ["state", "name", "label"])
def test_an_item_may_have_the_name_of_a_name_column(item):
    states = pd.DataFrame({item: [0, 2, 1], "b": [0, 1, 2]})
    assert list(pb.read_structure(states)) == [item, "b"]
    assert list(pb.read_structure(states.assign(**{item: [1, 2, 3]}))) == ["b"]


@pytest.mark.parametrize("names", [["low", "high"], [1, 2]])
def test_named_states_keep_a_first_item_with_text_levels(names):
    table = pd.DataFrame({"state": names, "sleep": ["never", "often"], "pain": [0, 2]})
    for source in (table, table.set_index("state")):
        states = pb.read_structure(source)
        assert (states.index.tolist(), states.columns.tolist()) == (names, ["sleep", "pain"])
