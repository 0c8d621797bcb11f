"""Invariant item ordering, against brute-force sampling, closed forms and R's mokken 3.1.2."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit
from scipy.stats import beta

import polybayes as pb
from polybayes.bayes_factors.ordering import ordering_ln_bf
from polybayes.kernels.gamma_tails import ln_tails
from polybayes.scales.ordering import coefficient_ht
from tests.bayes_factors.questionnaires import counted, one_trait, with_gaps


def brute_force(counts, tolerance, rng, draws=40_000):
    """ln BF and its error, from the shares of posterior and prior draws that do not cross."""
    values = np.arange(counts.shape[1]) - counts.shape[1] // 2
    shares = []
    for shapes in (counts + 1, np.ones_like(counts)):
        means = np.array([rng.dirichlet(own, draws) @ values for own in shapes])
        shares.append(1 - np.mean((means > tolerance).any(0) & (means < -tolerance).any(0)))
    error = np.sqrt(sum(1 / (draws * share * (1 - share)) for share in shares))
    return logit(shares[0]) - logit(shares[1]), error


def small_table(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 5), rng.choice([3, 5, 9])
    return rng.integers(0, 6, shape).astype(float), rng.choice([0, 0.1]), rng


def computed(counts, tolerance):
    return ordering_ln_bf(counts[None], np.ones((1, len(counts)), bool), tolerance)[0]


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 10**6))
def test_the_bayes_factor_agrees_with_brute_force(seed):
    counts, tolerance, rng = small_table(seed)
    sampled, error = brute_force(counts, tolerance, rng)
    assert computed(counts, tolerance) == pytest.approx(sampled, abs=4 * error)
    assert computed(counts[:, ::-1], tolerance) == pytest.approx(computed(counts, tolerance))


def test_from_answers_it_is_the_bayes_factor_of_each_persons_difference():
    frame = one_trait([0.8, 1.5, 1.5], 0, 90, 3)
    counts = pd.crosstab(frame.i2, frame.i0 - frame.i1).reindex(columns=range(-2, 3), fill_value=0)
    sampled, error = brute_force(counts.to_numpy(), 0.06, np.random.default_rng(1))
    found = pb.item_ordering(frame, min_group=1).pairs.iloc[0]
    assert found.ln_bf == pytest.approx(sampled, abs=4 * error)
    assert (found.groups, found.n) == (3, 90)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (3, 8), (40, 400), (50_000, 52_000)])
def test_tails_of_two_gammas_are_those_of_a_beta(a, b):
    found = ln_tails(np.array([[a, b]], float), np.array([1.0, -1.0]))[0]
    np.testing.assert_allclose(found, [beta.logcdf(0.5, a, b), beta.logsf(0.5, a, b)], atol=1e-6)


def test_ht_is_mokkens(acl):
    assert pb.item_ordering(acl).scales["HT"].item() == pytest.approx(0.0678359787)


def test_ht_is_h_of_the_transposed_table():
    scores = one_trait(1.5, np.linspace(-1, 1, 6), 30).to_numpy()
    covariance, most = (np.triu(np.cov(s), 1).sum() for s in (scores, np.sort(scores, axis=1)))
    assert coefficient_ht(scores, np.ones(30, int)) == pytest.approx(covariance / most)


def test_only_the_item_that_crosses_is_flagged():
    ordering = pb.item_ordering(one_trait([1.5] * 5 + [0.3], [-0.4, -0.2, 0, 0.2, 0.4, 0], 2000))
    assert len(ordering.flagged) >= 3
    assert all("i5" in pair for pair in ordering.flagged.index)
    assert ordering.items.index[ordering.items["remove"]].tolist() == ["i5"]
    assert "without 'i5'" in str(ordering)


def test_a_code_that_nobody_chose_keeps_its_place():
    frame = one_trait(1.5, [-1.5, 0, 0, 1], 300).assign(i0=lambda frame: frame.i0.clip(1))
    means = pb.item_ordering(frame).items["mean"]
    np.testing.assert_allclose(means[frame.columns], frame.mean())


@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.integers(0, 10**6))
def test_counted_rows_are_so_many_people(seed):
    frame = with_gaps(one_trait(1.5, np.linspace(-1, 1, 5), 200, 3, seed), 0.1, seed)
    first, second = map(pb.item_ordering, counted(frame, seed))
    pd.testing.assert_frame_equal(first.pairs, second.pairs)
    pd.testing.assert_frame_equal(first.scales, second.scales)


def test_bad_input():
    frame = one_trait(1.5, [0, 0, 0], 50)
    with pytest.raises(pb.InputError, match="fewer than three items"):
        pb.item_ordering(frame[["i0", "i1"]])
    for name in ("tolerance", "min_group", "threshold"):
        with pytest.raises(pb.InputError, match=name):
            pb.item_ordering(frame, **{name: -1})


@pytest.mark.study
def test_agreement_with_brute_force_on_many_tables():
    gaps = []
    for seed in range(60):
        counts, tolerance, rng = small_table(seed)
        sampled, error = brute_force(counts, tolerance, rng, 300_000)
        gaps.append([computed(counts, tolerance) - sampled, error])
    gap, error = np.abs(gaps).T
    print("largest gap", gap.max(), "within two errors", np.mean(gap < 2 * error))
    assert (gap < 4 * error).all()


@pytest.mark.study
@pytest.mark.parametrize("n", [200, 1000, 10_000])
def test_flags_of_ordered_and_of_crossing_pairs(n):
    designs = {
        "equal": (1.5, np.zeros(8)),
        "spread": (1.5, np.linspace(-1, 1, 8)),
        "crossing": ([0.5] * 4 + [2] * 4, 0),
    }
    for name, design in designs.items():
        tables = (
            pb.item_ordering(one_trait(*design, n, n_categories, seed)).pairs
            for n_categories, seed in itertools.product([2, 5], range(15))
        )
        verdicts = pd.concat(tables)["verdict"]
        if name == "crossing":
            verdicts = verdicts[[(a < "i4") != (b < "i4") for a, b in verdicts.index]]
        print(n, name, len(verdicts), verdicts.value_counts(normalize=True).round(3).to_dict())
        assert (verdicts == ("supported" if name == "crossing" else "violated")).mean() <= 0.05
