from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import polybayes as pb
from polybayes.polim.order import covers

quick = settings(derandomize=True, deadline=None, max_examples=40)
structures = st.sets(st.tuples(*[st.integers(0, 2)] * 3), min_size=2, max_size=12)


def as_set(states):
    return set(map(tuple, states.to_numpy().tolist()))


def closure(states, join):
    while extra := {tuple(map(join, a, b, strict=True)) for a in states for b in states} - states:
        states = states | extra
    return states


def model_of(states):
    return pb.PoLIM(pd.DataFrame(sorted(states), columns=list("abc")), categories=range(3))


def test_a_random_structure_is_the_papers():
    states = pb.random_structure(seed=1)
    assert states.shape == (1000, 10)
    assert len(as_set(states)) == 1000
    assert {(0,) * 10, (3,) * 10} <= as_set(states)
    assert np.allclose([(states == level).mean() for level in range(4)], 0.25, atol=0.05)
    assert states.equals(pb.random_structure(seed=1))
    assert as_set(pb.random_structure(27, 3, 3, seed=1)) == set(product(range(3), repeat=3))
    with pytest.raises(pb.InputError, match="allow 27 states"):
        pb.random_structure(28, 3, 3)


levels = st.tuples(st.sampled_from("abcd"), st.integers(0, 2))


@quick
@given(st.dictionaries(levels, st.lists(levels, max_size=2), max_size=5))
def test_prerequisites_give_the_states_that_enumeration_does(needs):
    def allowed(state):
        has = dict(zip("abcd", state, strict=True))
        return all(
            has[item] < level or all(has[other] >= least for other, least in needed)
            for (item, level), needed in needs.items()
        )

    states = pb.structure_from_prerequisites(list("abcd"), needs, categories=range(3))
    expected = set(filter(allowed, product(range(3), repeat=4)))
    assert as_set(states) == expected
    assert len(states) == len(expected)


def test_prerequisites_give_doignon_and_falmagnes_structure(data):
    needs = {"c": ["a", "b"], "d": ("a", "b"), "e": "c"}
    states = pb.structure_from_prerequisites(list("abcde"), needs)
    assert as_set(states) == as_set(pd.read_csv(data / "doignon_falmagne/states.csv"))


def test_prerequisites_are_in_the_users_codes():
    scales = {"a": ["no", "some", "all"], "b": [1, 2]}
    states = pb.structure_from_prerequisites(["a", "b"], {"B": ("a", "all")}, categories=scales)
    assert as_set(states) == {("no", 1), ("some", 1), ("all", 1), ("all", 2)}


@pytest.mark.parametrize(
    ("items", "needs", "message"),
    [
        (["a", "b"], {"a": "c"}, "name 'c'"),
        (["a", "b"], {("a", 2): "b"}, "no category 2"),
        (["a", "a"], {}, "Duplicate"),
        (["a", "b"], [("a", "b")], "as a dict"),
        ([f"q{j}" for j in range(40)], {}, "more than 65,536 states"),
    ],
)
def test_bad_prerequisites_are_refused(items, needs, message):
    with pytest.raises(pb.InputError, match=message):
        pb.structure_from_prerequisites(items, needs)


@quick
@given(structures, st.sampled_from([None, max, min]))
def test_closure_follows_its_definition(states, join):
    states = closure(states, join) if join else states
    found = model_of(states).properties()
    assert found.closed_under_union == (closure(states, max) == states)
    assert found.closed_under_intersection == (closure(states, min) == states)


@quick
@given(structures)
def test_gradedness_follows_its_definition(states):
    for (item, low, high), step in model_of(states).properties().gradedness.iterrows():
        j = "abc".index(item)
        for way, (old, new) in {"forward": (low, high), "backward": (high, low)}.items():
            moved = {(*s[:j], new, *s[j + 1 :]) for s in states if s[j] == old}
            assert step[way] == (moved <= states)


def test_the_papers_first_example_is_not_closed_under_intersection():
    sets = ["", "a", "b", "ab", "ad", "bc", "bd", "abc", "abd", "bcd", "abcd", "abcde"]
    states = pd.DataFrame({item: [int(item in s) for s in sets] for item in "abcde"})
    found = pb.PoLIM(states).properties()
    assert (found.closed_under_union, found.closed_under_intersection) == (True, False)
    assert (found.forward_graded, found.backward_graded) == (["a", "b"], ["e"])
    assert "'a' and 'b'" in repr(found)


@quick
@given(structures)
def test_covers_have_nothing_between_them(states):
    rows = np.array(sorted(states))
    every = range(len(rows))
    below = {(i, k) for i in every for k in every if i != k and (rows[i] <= rows[k]).all()}
    direct = {(i, k) for i, k in below if not any({(i, m), (m, k)} <= below for m in every)}
    assert set(map(tuple, covers(rows).tolist())) == direct


def test_the_hasse_diagram_draws_every_state_above_those_it_covers():
    names = ["$none", r"$\bad$", "<b>", "both"]
    states = pd.DataFrame({"$x_{$": [0, 1, 0, 1], "y": [0, 0, 1, 1]}, index=names)
    figure = pb.PoLIM(states).plot_structure()
    assert figure._repr_png_().startswith(b"\x89PNG")
    (ax,) = figure.axes
    heights = {text.get_text(): text.get_position()[1] for text in ax.texts}
    assert heights == dict(zip(names, [0, 1, 1, 2], strict=True))
    assert len(ax.patches) == 4


def test_a_fits_diagram_shows_its_shares(small_posterior):
    ax = Figure().add_subplot()
    assert small_posterior.plot_structure(ax=ax) is ax.figure
    shares = [float(text.get_text().split()[1][:-1]) / 100 for text in ax.texts]
    assert np.allclose(shares, small_posterior.class_probabilities().estimate, atol=6e-4)


def test_a_large_diagram_is_refused():
    with pytest.raises(pb.InputError, match="65 states, and the limit is 64"):
        pb.PoLIM(pb.random_structure(65, seed=1)).plot_structure()
