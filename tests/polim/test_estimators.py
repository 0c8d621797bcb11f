import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize

import polybayes as pb

ESTIMATORS = {
    "EM": (False, {}),
    "constrained EM": (True, {}),
    "Hamming": (False, {"method": "md", "distance": "hamming"}),
    "Manhattan": (False, {"method": "md"}),
}


def fit(name, states, responses, **options):
    monotone, own = ESTIMATORS[name]
    return pb.PoLIM(states, monotone=monotone).fit(responses, seed=1, **own | options)


@pytest.mark.parametrize(
    ("name", "loglik"), [("doignon_falmagne", -2947.88756), ("probability1", -1530.441513)]
)
@pytest.mark.parametrize("distance", ["Hamming", "Manhattan"])
def test_minimum_discrepancy_matches_pks(data, name, loglik, distance):
    estimate = fit(distance, data / name / "states.csv", data / name / "responses.csv")
    found = estimate.blim_parameters()["estimate"].unstack()
    pks = pd.read_csv(data / name / "pks_md.csv", index_col="item").replace(1e-6, 0.0)
    assert np.abs(found["careless error"] - pks["beta"]).max(skipna=False) < 1e-9
    assert np.abs(found["lucky guess"] - pks["eta"]).max(skipna=False) < 1e-9
    assert estimate.loglik == pytest.approx(loglik, abs=5e-3)  # pks floors zeros at 1e-6


def test_em_matches_pks_where_the_parameters_are_identified(data):
    folder = data / "probability1"
    estimate = fit("EM", folder / "states.csv", folder / "responses.csv")
    found = estimate.blim_parameters()["estimate"].unstack().to_numpy()
    assert np.allclose(found, pd.read_csv(folder / "pks_ml.csv", index_col="item"), atol=2e-3)


@pytest.mark.parametrize("distance", ["Hamming", "Manhattan"])
def test_minimum_discrepancy_shares_ties_and_skips_missing_answers(small, distance):
    states, answers = small[0].to_numpy(), small[1].ranks.astype(float)
    answers[np.random.default_rng(0).random(answers.shape) < 0.25] = np.nan
    answers = answers[~np.isnan(answers).all(axis=1)]
    steps = np.abs(answers[:, None] - states)
    distances = np.nansum(np.minimum(steps, 1) if distance == "Hamming" else steps, axis=2)
    nearest = distances == distances.min(axis=1, keepdims=True)
    assert (nearest.sum(axis=1) > 1).any()
    shares = nearest / nearest.sum(axis=1, keepdims=True)
    hot = (states[..., None] == range(3)), (answers[..., None] == range(3))
    counts = np.einsum("nk,kqi,nqj->qij", shares, *hot)

    estimate = fit(distance, small[0], np.vstack([answers, np.full((30, 6), np.nan)]))
    assert np.allclose(estimate.class_probs, shares.mean(axis=0), atol=1e-12)
    assert np.allclose(estimate.item_probs, (counts / counts.sum(2, keepdims=True)).ravel())


def test_the_worked_example():
    rates = np.ones((5, 5))
    rates[2] = 0.2, 0.1, 1, 0.3, 0.5
    errors = pb.errors_from_rates(rates)
    assert np.allclose(errors[2], np.array([2, 10, 100, 30, 15]) / 157, rtol=1e-14, atol=0)
    assert np.allclose(pb.rates_from_errors(errors), rates, rtol=1e-14, atol=0)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(2, 7), st.integers(0, 10**6))
def test_rates_and_errors_undo_each_other(n, seed):
    errors = np.random.default_rng(seed).dirichlet(np.ones(n), size=(3, n))
    assert np.allclose(pb.errors_from_rates(pb.rates_from_errors(errors)), errors)


def test_rates_survive_zeros_and_refuse_other_shapes():
    assert np.array_equal(pb.errors_from_rates(pb.rates_from_errors(np.eye(4))), np.eye(4))
    with pytest.raises(pb.InputError, match="square"):
        pb.errors_from_rates([0.2, 0.1, 1])


def test_a_results_rates_are_those_of_its_tables(small, small_posterior):
    off = ~np.eye(3, dtype=bool)
    draws = pb.rates_from_errors(small_posterior.parameter_draws()[1].reshape(-1, 6, 3, 3))
    table = small_posterior.decay_rates()
    assert np.allclose(table["estimate"], draws.mean(axis=0)[:, off].ravel())
    assert table["rate"][:6].tolist() == ["omega", "omega", "upsilon", "omega", *["upsilon"] * 2]
    assert fit("constrained EM", *small).decay_rates()["estimate"].max() == pytest.approx(1)


@pytest.mark.filterwarnings("error")
def test_a_rate_without_an_error_says_why():
    table = fit("Manhattan", *pb.simulate_polim(300, 12, 6, 4, seed=3)).decay_rates()
    assert set(table["note"]) == {"", "boundary", "not estimable"}
    assert np.isfinite(table.loc[table["note"] == "", "estimate":"upper"]).all(axis=None)
    assert table.loc[table["note"] != "", "sd":"upper"].isna().all(axis=None)


def optimiser_maximum(states, responses, n_levels):
    """SLSQP on the whole likelihood, with half-monotonicity as linear inequalities."""
    states, (ranks, counts, _) = states.to_numpy(), responses.patterns
    n_states, n_items = states.shape
    cells = n_states + np.arange(n_items * n_levels**2).reshape(n_items, n_levels, n_levels)
    used, unit = cells[np.arange(n_items), states, ranks[:, None]], np.eye(cells.max() + 1)

    def loss(x):
        joint = x[:n_states] * x[used].prod(axis=2)
        weights = joint * (counts / joint.sum(axis=1))[:, None]
        expected = np.bincount(used.ravel(), np.repeat(weights, n_items), len(x))
        expected[:n_states] = weights.sum(axis=0)
        return -counts @ np.log(joint.sum(axis=1)) / counts.sum(), -expected / x / counts.sum()

    sums = [unit[row].sum(axis=0) for row in [np.arange(n_states), *cells.reshape(-1, n_levels)]]
    falls = [
        unit[cells[q, i, j - np.sign(j - i)]] - unit[cells[q, i, j]]
        for q, i, j in np.ndindex(cells.shape)
        if i != j
    ]
    table = pb.errors_from_rates(np.full(cells.shape, 0.3))
    best = minimize(
        loss,
        np.r_[np.full(n_states, 1 / n_states), table.ravel()],
        jac=True,
        method="SLSQP",
        bounds=[(1e-10, 1)] * len(unit),
        constraints=[LinearConstraint(sums, 1, 1), LinearConstraint(falls, 0)],
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    return -best.fun * counts.sum(), best.x


@pytest.mark.parametrize(("n_levels", "seed"), [(3, 1), (3, 2), (4, 3), (4, 4)])
def test_constrained_em_equals_a_general_optimiser(n_levels, seed):
    rng = np.random.default_rng(seed)
    states = pd.DataFrame({q: rng.permutation(6) % n_levels for q in "abcde"})
    _, responses = pb.simulate_polim(800, states=states, accuracy=0.5, monotone=False, seed=seed)
    loglik, point = optimiser_maximum(states, responses, n_levels)
    estimate = fit("constrained EM", states, responses, tolerance=1e-9)
    assert estimate.loglik == pytest.approx(loglik, abs=1e-4)
    assert np.allclose(np.r_[estimate.class_probs, estimate.item_probs], point, atol=1e-3)
    assert estimate.loglik < fit("EM", states, responses).loglik - 1  # the constraints bind


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([150, 1000]))
def test_no_estimator_beats_unconstrained_em(seed, monotone, n):
    simulated = pb.simulate_polim(n, 10, 5, 3, accuracy=0.6, monotone=monotone, seed=seed)
    free, *others = (fit(name, *simulated) for name in ESTIMATORS)
    assert max(other.loglik for other in others) <= free.loglik + 1e-3
    assert others[0].conditions()["half_monotonicity"].all()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_bootstrap_errors_match_the_spread_over_new_samples(name):
    states, truth = pb.simulate_polim(1500, 8, 6, 3, accuracy=0.6, seed=5)
    model, parameters = pb.PoLIM(states), {"class_probs": truth.class_probs}
    samples = (
        model.simulate(1500, item_probs=truth.item_probs, seed=s, **parameters) for s in range(60)
    )
    spread = np.std([fit(name, states, s, starts=1).item_probs for s in samples], axis=0, ddof=1)
    table = fit(name, states, truth).bootstrap(100, seed=1).item_probabilities()
    assert np.median((table["sd"] / spread)[spread > 0]) == pytest.approx(1, abs=0.1)
    assert np.corrcoef(table["sd"], spread)[0, 1] > 0.9


@pytest.fixture(scope="module")
def gapped(small):
    states = small[0].assign(item1=small[0]["item1"].replace(1, 2)).drop_duplicates()
    return states, small[1]


@pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
@pytest.mark.parametrize("name", [*ESTIMATORS, "posterior"])
def test_a_level_that_no_state_uses_is_not_estimable(gapped, name):
    if name == "posterior":
        result = pb.PoLIM(gapped[0]).sample(gapped[1], seed=1, draws=100, tune=100)
    else:
        result = fit(name, *gapped)
    table = result.item_probabilities()
    assert len(table) == 6 * 3 * 3
    assert table.iloc[3:6].index.unique("group").tolist() == ["level 1"]
    assert table.iloc[3:6].drop(columns="note").isna().all(axis=None)
    assert np.flatnonzero(table["note"] == "not estimable").tolist() == [3, 4, 5]
    assert table["estimate"].dropna().size == 51
    assert result.decay_rates()["estimate"][2:4].isna().all()
    assert ("item1", "level 1") not in result.conditions(by="level").index


@pytest.mark.parametrize("include_data", [True, False])
def test_a_level_that_nobody_reaches_is_not_estimable(tmp_path, include_data):
    states = pd.DataFrame([[0, 0, 0], [1, 1, 1], [2, 2, 2]], columns=list("abc"))
    # Level 2 is reached only by those who skipped c. The row of a at level 0 is flat, but known.
    rows = [[0, 0, 0], [1, 0, 0], [2, 0, 0], [1, 1, 1], [1, 1, 2], [2, 2, None]] * 4
    answers = pd.DataFrame(rows, columns=list("abc"))
    estimate = fit("Hamming", states, answers)
    loaded = pb.load(estimate.save(tmp_path / "fit.nc", include_data=include_data))
    for table in estimate.item_probabilities(), loaded.item_probabilities():
        unknown = table[table["estimate"].isna()]
        assert unknown.index.tolist() == [("c", "level 2", answer) for answer in range(3)]
        assert (unknown["note"] == "not estimable").all()
        assert np.allclose(table["estimate"][:3], 1 / 3)


def test_blim_parameters_need_two_levels(small_posterior):
    with pytest.raises(pb.InputError, match="need two levels"):
        small_posterior.blim_parameters()
