"""Estimates against the truth, and standard errors against the spread over replications."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.gpdm.designs import FORMS, Q, simulated

MIXED = dict(zip(Q.index[9:], FORMS, strict=True))


@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize("form", [*FORMS, MIXED], ids=[*FORMS, "mixed"])
def test_em_recovers_each_form(form, monotone):
    model, truth, answers = simulated(form, 20_000, 2, missing=0.1)
    fit = model.replace(monotone=monotone).fit(answers, seed=1, starts=1)
    assert np.abs(fit.item_probs - truth.item_probs).max() < 0.04
    assert np.abs(fit.item_probs - truth.item_probs).mean() < 0.007
    assert np.abs(fit.class_probs - truth.class_probs).max() < 0.012


@pytest.mark.filterwarnings("ignore:Not converged")
@pytest.mark.parametrize(
    ("form", "monotone"),
    [
        pytest.param(MIXED, False, id="mixed"),
        *(pytest.param(f, m, marks=pytest.mark.study) for f in FORMS for m in (False, True)),
    ],
)
def test_posteriors_recover_each_form(form, monotone):
    model, truth, answers = simulated(form, 3000, 3, missing=0.1)
    posterior = model.replace(monotone=monotone).sample(answers, seed=1, chains=2, draws=300)
    table = posterior.item_probabilities()
    assert truth.item_probs.between(table["lower"], table["upper"]).mean() > 0.85
    assert (table["estimate"] - truth.item_probs).abs().mean() < 0.02
    assert not monotone or posterior.monotonicity_violations().empty


def errors_against_spread(form, replications, n=3000):
    """By quantity: the typical standard error over the sd of the estimates, and the coverage."""
    tables = []
    for seed in range(replications):
        model, truth, answers = simulated(form, n, seed, missing=0.1)
        fit = model.fit(answers, seed=seed, starts=1)
        cells = fit.item_probabilities()
        cells["covers"] = truth.item_probs.between(cells["lower"], cells["upper"])
        parts = [cells, fit.item_effects(), fit.prevalence(), fit.reduced_effects()]
        tables.append(pd.concat([part.reset_index(drop=True) for part in parts], keys=range(4)))
    runs = pd.concat(tables).groupby(level=[0, 1])
    return runs["sd"].median() / runs["estimate"].std(), runs["covers"].mean().dropna()


@pytest.mark.parametrize(
    ("form", "replications", "mean", "worst"),
    [
        pytest.param(MIXED, 50, 0.06, 1.6, id="mixed", marks=pytest.mark.slow),
        *(pytest.param(form, 300, 0.04, 1.25, marks=pytest.mark.study) for form in FORMS),
    ],
)
def test_standard_errors_match_the_spread(form, replications, mean, worst):
    ratios, coverage = errors_against_spread(form, replications)
    print(f"ratio {ratios.mean():.3f} ({ratios.min():.2f} to {ratios.max():.2f})")
    print(f"coverage {coverage.mean():.3f}")
    assert ratios.mean() == pytest.approx(1, abs=mean)
    assert ratios.between(1 / worst, worst).all()
    assert coverage.mean() == pytest.approx(0.95, abs=0.015)


def test_counts_give_what_the_expanded_rows_give():
    model, _, answers = simulated("saturated", 300, 4, missing=0.2)
    counts = np.random.default_rng(1).integers(1, 6, len(answers))
    packed = pb.read_responses(answers.assign(n=counts), count="n", verbose=False)
    expanded = answers.loc[answers.index.repeat(counts)].reset_index(drop=True)
    one, other = (model.fit(responses, seed=1, starts=1) for responses in (packed, expanded))
    assert one.bic == pytest.approx(other.bic)
    for method in ("item_effects", "accuracy", "group_feedback", "monotonicity_violations"):
        pd.testing.assert_frame_equal(getattr(one, method)(), getattr(other, method)(), atol=1e-5)
    pd.testing.assert_frame_equal(one.residuals().pairs, other.residuals().pairs, atol=1e-5)
