"""Simulation-based calibration (Talts et al., 2018): the truth ranks uniformly among the draws."""

import numpy as np
import pytest
from scipy import stats

import polybayes as pb
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.latent.orientation import orient
from polybayes.latent.state import prior_draw
from polybayes.results.simulation import simulate
from tests.inference.chains import gibbs_draws
from tests.variants import VARIANTS, model_of

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
DRAWS = 19
SLOW = ["polim-monotone", "saturated-monotone", "acdm", "dina-tied", "dina-tied-loglinear"]


def spacing_for(model, moves):
    """Ranks are uniform only among independent draws, and a prior's variables move seldom."""
    if moves == "ridge":
        return 2
    if not model.population.vectors_type.is_dirichlet:
        return 16
    return 10 if model.prior.centred else 4


def by_moves(model, spacing, moves="sweeps"):
    return lambda responses, rng: gibbs_draws(model.spec, responses, rng, DRAWS, spacing, moves)


def by_sample(model):
    """The shipped `sample`, from the starts to the stopping rule.

    The cap is low, since some truths have posteriors that take minutes to converge.
    """

    def fit(responses, rng):
        draws = model.sample(responses, seed=rng, n_jobs=1, effort=0.02).idata["posterior"]
        values = {name: v.values.reshape(-1, *v.shape[2:]) for name, v in draws.items()}
        x = model.spec.population.smooth.joined(values, len(values["class_probs"]))
        kept = rng.choice(len(x), DRAWS, replace=False)
        return values["class_probs"][kept], values["item_probs"][kept], x[kept]

    return fit


def calibration_p_value(model, replications, fit):
    """The smallest p-value over every probability, population variable and the log-likelihood.

    It carries a Bonferroni correction.
    """
    spec, rng, ranks = model.spec, np.random.default_rng(2018), []
    for _ in range(replications):
        truth = prior_draw(spec, rng)
        orient(spec, truth.class_probs[None], truth.tables.table[None], truth.x[None])
        cells = truth.tables.table[spec.is_cell]
        responses = simulate(spec, 40, truth.class_probs, cells, rng)
        blocks = spec.blocks(responses.ranks)
        points = [(truth.class_probs, cells, truth.x), *zip(*fit(responses, rng), strict=True)]
        values = np.array(
            [
                np.r_[a, b, c, log_likelihoods(blocks, spec.parameters(a, b)).sum()]
                for a, b, c in points
            ]
        )
        ties = (values[1:] == values[0]).sum(axis=0)
        ranks.append((values[1:] < values[0]).sum(axis=0) + rng.integers(ties + 1))
    uniform = (np.array(ranks) + rng.random(np.shape(ranks))) / (DRAWS + 1)
    # Folding the ranks turns a posterior that is too wide or too narrow into a shift.
    both = np.hstack([uniform, np.abs(2 * uniform - 1)])
    return stats.kstest(both, "uniform").pvalue.min() * both.shape[1]


@pytest.mark.parametrize(
    ("variant", "moves"),
    [
        *((v, "sweeps") for v in ["polim", "saturated"]),
        *(pytest.param(v, "sweeps", marks=pytest.mark.slow) for v in SLOW),
        pytest.param("saturated", "ridge", marks=pytest.mark.slow),
        pytest.param("saturated-hierarchy", "urn", marks=pytest.mark.slow),
    ],
)
def test_quick_calibration(variant, moves):
    model = model_of(variant)
    spacing = spacing_for(model, moves)
    assert calibration_p_value(model, 120, by_moves(model, spacing, moves)) > 0.005


def test_calibration_fails_under_the_wrong_prior():
    wrong = model_of("polim", prior=pb.Prior(tilt=6))
    assert calibration_p_value(model_of("polim"), 120, by_moves(wrong, 4)) < 1e-4


FULL = [(variant, "sweeps") for variant in VARIANTS]
FULL += [(v, "ridge") for v in ["saturated", "dina-tied", "llm", "polim", "saturated-higherorder"]]
FULL += [
    (v, "urn") for v in ["saturated", "dina-tied", "acdm-monotone-hierarchy", "dino-loglinear"]
]


@pytest.mark.study
@pytest.mark.parametrize(("variant", "moves"), FULL)
def test_full_calibration(variant, moves):
    model = model_of(variant)
    spacing = spacing_for(model, moves) * 3 // 2
    p_value = calibration_p_value(model, 500, by_moves(model, spacing, moves))
    print(f"\n{variant}, {moves}: corrected p = {min(p_value, 1):.3f}")
    assert p_value > 0.05 / len(FULL)


@pytest.mark.study
def test_calibration_of_the_shipped_sampler():
    model = model_of("saturated")
    p_value = calibration_p_value(model, 150, by_sample(model))
    print(f"\nsample(): corrected p = {min(p_value, 1):.3f}")
    assert p_value > 0.01
