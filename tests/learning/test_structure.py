"""Learning a structure, and what it means. All data are simulated."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.inputs.responses import Patterns
from polybayes.learning import meaning, structure_findings
from polybayes.learning.draws import Draw, Draws
from polybayes.learning.latent_classes import fit_classes
from polybayes.learning.states import States
from polybayes.learning.structure_chain import LANES
from tests.learning.designs import CHAIN, as_set

SCALES = {"a": (0, 1), "b": (1, 2, 3), "c": (0, 1)}
STEPS = meaning.Steps.of(SCALES)
structures = st.sets(st.sampled_from(list(product(range(2), range(3), range(2)))), min_size=1)


def draw_of(states, people=20):
    levels = np.array([*states, [3] * len(states[0])])
    people = np.broadcast_to(people, len(states)).astype(float)
    rows = levels.T + 4 * np.arange(levels.shape[1])[:, None]
    return Draw(rows, np.append(people / people.sum(), 0), np.zeros((rows.max() + 1, 3)), people)


def test_a_guttman_scale_has_its_states_prerequisites_and_fringes(scale):
    learned, answers, levels = scale
    assert learned.states.to_numpy().tolist() == CHAIN.tolist()
    assert learned.verdict().level == "fine"
    shares = learned.class_probabilities()
    assert (np.abs(shares["estimate"] - 1 / 7) < 4 * shares["sd"]).all()
    errors = learned.item_probabilities()["estimate"]
    assert errors.xs(("level 1", 0), level=[1, 2]).mean() == pytest.approx(0.01, abs=0.004)
    needs = {(item, other) for item, _, other, _ in learned.prerequisites().index}
    assert needs == {(item, other) for item in "abcdef" for other in "abcdef" if other < item}
    assert len(learned.plot_prerequisites().axes[0].patches) == 5

    clean = (answers.to_numpy() == levels).all(axis=1)
    table, fringes, score = learned.classify(), learned.fringes()[clean], levels.sum(axis=1)[clean]
    assert (table[list("abcdef")].to_numpy() == levels)[clean].all()
    assert table["state"][clean].tolist() == [f"state {n + 1}" for n in score]
    assert fringes["just_mastered"].tolist() == [["", *"abcdef"][n] for n in score]
    assert fringes["ready_to_learn"].tolist() == [[*"abcdef", ""][n] for n in score]


@pytest.mark.usefixtures("hurried")
def test_counted_rows_without_errors_keep_the_ends_of_their_scale():
    """The lowest two states are as likely as one state with a lucky guess of one half."""
    table = pd.DataFrame(CHAIN, columns=list("abcdef")).assign(n=400)
    learned = pb.learn_structure(pb.read_responses(table, count="n"), seed=1, n_jobs=1)
    assert learned.states.to_numpy().tolist() == CHAIN.tolist()
    assert learned.n_respondents == 2800
    assert learned.log_likelihood().to_numpy() == pytest.approx(np.log(1 / 7), abs=0.02)


@pytest.mark.usefixtures("hurried")
def test_among_millions_common_errors_do_not_pass_for_states():
    every = np.array(list(product([0, 1], repeat=6)))
    chances = np.where(every[:, None] == CHAIN, 0.95, 0.05).prod(axis=2).mean(axis=1)
    table = pd.DataFrame(every, columns=list("abcdef")).assign(n=(3e6 * chances).round())
    learned = pb.learn_structure(pb.read_responses(table, count="n"), seed=1, n_jobs=1)
    assert as_set(learned.states) == as_set(CHAIN)


def test_a_structure_with_more_parameters_than_the_answers_have_is_not_trusted():
    (found,) = structure_findings.identification(CHAIN[:4, :3], np.full(3, 2))
    assert (found.level, found.figures) == ("caution", {"parameters": 9, "cells": 7})
    assert not list(structure_findings.identification(CHAIN, np.full(6, 2)))


def test_polytomous_states_are_found_and_predict_better_than_free_classes():
    states, responses = pb.simulate_polim(2500, 15, 6, 3, accuracy=0.9, seed=1)
    answers = responses.to_frame() + 1
    learned = pb.learn_structure(answers, seed=1, n_jobs=1)
    assert as_set(learned.states) == as_set(states + 1)
    assert learned.comparison["difference"].iloc[1] < 0
    assert len(pb.PoLIM(learned.states).bind(answers)[0].states) == 15


def test_the_latent_class_model_with_one_class_is_independence():
    ranks, counts = np.array([[0, 1], [1, -1], [1, 0]], np.int8), np.array([500.0, 200, 300])
    patterns = Patterns(ranks, counts, np.arange(3))
    loglik, _ = fit_classes(patterns, np.array([2, 2]), 1, np.random.default_rng(1))
    assert loglik == pytest.approx(1000 * np.log(0.5) + 500 * np.log(5 / 8) + 300 * np.log(3 / 8))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(structures)
def test_prerequisites_and_fringes_follow_their_definitions(states):
    draw, steps = (
        draw_of(states := sorted(states)),
        list(zip(STEPS.items, STEPS.ranks, strict=True)),
    )
    chances, _ = meaning.prerequisites(Draws([draw], LANES), STEPS, 0.005)
    holders = [{state for state in states if state[j] >= rank} for j, rank in steps]
    expected = [[bool(a) and a <= b < set(states) for b in holders] for a in holders]
    assert chances.tolist() == expected
    for state, found in zip(states, meaning.fringes(draw, STEPS), strict=False):
        for way, own in zip((-1, 1), found.reshape(2, -1), strict=True):
            moved = [tuple(state + way * (np.arange(3) == j)) in states for j, _ in steps]
            classic = np.array(moved) & [state[j] == rank - (way > 0) for j, rank in steps]
            has_neighbour = any(
                s != state and min(way * np.subtract(s, state)) >= 0 for s in states
            )
            assert own.any() == has_neighbour
            assert not classic.any() or own.tolist() == classic.tolist()


def test_the_diagram_joins_equivalent_steps_and_drops_what_follows():
    states = [(0, 0, 0), (0, 1, 0), (0, 2, 0), (1, 2, 1)]
    chances, _ = meaning.prerequisites(Draws([draw_of(states)], LANES), STEPS, 0.005)
    nodes, edges, *_ = meaning.diagram(chances, STEPS, 0.5)
    names = [" & ".join(STEPS.names[step] for step in node) for node in nodes]
    arrows = {(names[low], names[high]) for low, high in edges}
    assert arrows == {("b ≥ 2", "b ≥ 3"), ("b ≥ 3", "a & c")}


def test_states_that_do_not_recur_come_from_one_draw_and_are_said_not_to_replicate():
    steady, others = (0, 0, 0), list(product([1], range(3), range(2)))
    draws = [draw_of([steady, others[k], others[k + 3]], [40, 30, 30]) for k in (0, 1, 1, 2)]
    states = States(Draws(draws, LANES))
    assert as_set(states.levels) == {steady, others[1], others[4]}
    assert states.recurrence.tolist() == [1, 0.5, 0.5]
    assert states.shares.mean(axis=0) == pytest.approx([0.4, 0.15, 0.15])
    found = structure_findings.replication(1, states.recurring_share, 0.1, alike=True)
    assert found.level == "caution"
    assert "do not replicate, though predictions do" in found.text


def test_a_state_is_private_if_few_are_in_it_or_it_spells_out_one_persons_answers():
    levels = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 2, 1)]
    states = States(Draws([draw_of(levels, [50, 50, 4, 50])], LANES))
    patterns = Patterns(np.array(levels[:3], np.int8), np.array([40.0, 1, 4]), np.arange(3))
    names = states.frame(SCALES, states.private(patterns)).index.tolist()
    assert names == ["state 1", "extracted 2", "extracted 3", "state 4"]


def test_bad_arguments_are_named(scale):
    learned = scale[0]
    for call, cause in [
        (lambda: learned.prerequisites(2), "least must be"),
        (lambda: learned.prerequisites(tolerance=-1), "tolerance must be"),
        (lambda: learned.fringes(least=0), "least must"),
        (lambda: learned.classify(draws=0), "draws must be"),
        (lambda: learned.plot_prerequisites(tolerance=1), "nothing to draw"),
    ]:
        with pytest.raises(pb.InputError, match=cause):
            call()
