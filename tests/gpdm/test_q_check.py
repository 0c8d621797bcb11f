import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.gpdm.q_conditions import lacking_in_general
from polybayes.results.identifiability import generic_rank

Q_VECTORS = st.sampled_from([v for v in itertools.product((0, 1), repeat=3) if any(v)])
Q_MATRICES = st.lists(Q_VECTORS, min_size=3, max_size=9).map(np.array)
Q_MATRICES = Q_MATRICES.filter(lambda q: q.any(axis=0).all())


def with_added(q_matrix, check):
    return np.vstack([q_matrix, np.eye(3, dtype=int).repeat(check.attributes["to_add"], axis=0)])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(Q_MATRICES, st.sampled_from(["dina", "dino", "saturated"]))
def test_the_added_items_identify_the_model_as_its_jacobian_shows(q_matrix, form):
    longer = with_added(q_matrix, pb.check_q_matrix(q_matrix, form))
    check, spec = pb.check_q_matrix(longer, form), pb.GPDM(longer, form).spec
    assert (check.identified, check.complete, check.level) == (True, True, "fine")
    assert generic_rank(spec, 0)[0] == spec.n_parameters


@settings(max_examples=15, deadline=None, derandomize=True)
@given(Q_MATRICES)
def test_the_sufficient_condition_equals_a_search_of_all_assignments(q_matrix):
    def holds(items):
        rest = np.delete(q_matrix, items, axis=0)
        return q_matrix[items, [0, 0, 1, 1, 2, 2]].all() and rest.any(axis=0).all()

    pairs = [itertools.combinations(np.flatnonzero(column), 2) for column in q_matrix.T]
    choices = (sum(choice, ()) for choice in itertools.product(*pairs))
    exists = any(holds(list(items)) for items in choices if len(set(items)) == 6)
    assert exists == (not lacking_in_general(q_matrix > 0).any())


def test_the_conditions_depend_on_the_form():
    # Every item needs two attributes, which DINA cannot take apart.
    pairs = np.tile(1 - np.eye(3, dtype=int), (3, 1))
    gates, saturated = pb.check_q_matrix(pairs, "DINA"), pb.check_q_matrix(pairs, "GDINA")
    assert (gates.level, gates.complete, gates.attributes["to_add"].sum()) == ("problem", False, 3)
    assert (saturated.level, saturated.identified) == ("fine", True)
    assert "1 item of 'A1' alone" in repr(gates)


def test_dina_needs_distinct_columns_beside_the_single_items():
    q_matrix = np.array([[1, 0], [0, 1], [1, 1], [1, 1], [1, 1]])
    check, spec = pb.check_q_matrix(q_matrix, "dina"), pb.GPDM(q_matrix, "dina").spec
    assert (check.complete, check.identified, check.attributes["to_add"].sum()) == (True, False, 1)
    assert generic_rank(spec, 0)[0] < spec.n_parameters


def test_equal_thin_and_nested_columns_are_named():
    columns = {"a": "1111110", "b": "1111110", "c": "0000011", "d": "1110000"}
    check = pb.check_q_matrix(pd.DataFrame({k: list(map(int, v)) for k, v in columns.items()}))
    subjects = check.findings.set_index("kind")["subject"]
    assert subjects[["equal columns", "thinly measured", "nested columns"]].tolist() == [
        *("a, b", "c", "d")
    ]
    assert check.level == "problem"
    assert check.findings.query("level != 'fine'")["next_step"].all()


def test_a_hierarchy_may_nest_its_columns():
    q_matrix = pd.DataFrame({"add": [1] * 6, "multiply": [0, 0, 0, 1, 1, 1]})
    assert pb.check_q_matrix(q_matrix, "dina").level == "problem"
    assert pb.check_q_matrix(q_matrix, "dina", hierarchy=[("add", "multiply")]).level == "fine"


@pytest.mark.parametrize(
    ("name", "form"),
    [("GDINA", "saturated"), ("G-DINA", "saturated"), ("lcdm", "saturated"), ("A-CDM", "acdm")]
    + [("Dina", "dina"), ("PDINO", "dino"), ("C-RUM", "llm"), ("R-RUM", "rrum")],
)
def test_forms_go_by_their_usual_names(name, form):
    assert set(pb.GPDM(np.ones((2, 2)), name).forms.values()) == {form}
    assert pb.GPDM(np.ones((2, 2)), {"item1": name}).forms["item1"] == form
