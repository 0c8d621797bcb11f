"""Simulation-based calibration (Talts et al., 2018): the truth ranks uniformly among the draws."""

import numpy as np
import pytest
from scipy import stats

import polybayes as pb
from polybayes.inference.chain import prior_state
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.latent.orientation import orient
from polybayes.results.simulation import simulate
from tests.sampling.chains import gibbs_draws
from tests.variants import VARIANTS, model_of


def calibration_p_value(spec, replications, sweeps, fitted=None):
    """The smallest p-value over every probability, the concentration and the log-likelihood.

    It carries a Bonferroni correction.
    """
    rng, ranks, draws = np.random.default_rng(2018), [], 19
    for _ in range(replications):
        truth = prior_state(spec, rng)
        orient(spec, truth.class_probs[None], truth.table[None])
        cells = truth.table[spec.is_cell]
        responses = simulate(spec, 40, truth.class_probs, cells, rng)
        drawn = gibbs_draws(fitted or spec, responses, rng, draws, sweeps, period=5)
        blocks = spec.blocks(responses.ranks)
        values = np.array(
            [
                np.r_[a, b, c, log_likelihoods(blocks, spec.parameters(a, b)).sum()]
                for a, b, c in [
                    (truth.class_probs, cells, truth.concentration),
                    *zip(*drawn, strict=True),
                ]
            ]
        )
        ties = (values[1:] == values[0]).sum(axis=0)
        ranks.append((values[1:] < values[0]).sum(axis=0) + rng.integers(ties + 1))
    uniform = (np.array(ranks) + rng.random(np.shape(ranks))) / (draws + 1)
    # Folding the ranks turns a posterior that is too wide or too narrow into a shift.
    both = np.hstack([uniform, np.abs(2 * uniform - 1)])
    return stats.kstest(both, "uniform").pvalue.min() * both.shape[1]


@pytest.mark.parametrize(
    "variant", ["polim", "polim-monotone", "saturated", "saturated-monotone", "acdm", "dina-tied"]
)
def test_quick_calibration(variant):
    assert calibration_p_value(model_of(variant).spec, 120, 15) > 0.005


def test_calibration_fails_under_the_wrong_prior():
    wrong = model_of("polim", prior=pb.Prior(tilt=6)).spec
    assert calibration_p_value(model_of("polim").spec, 120, 15, wrong) < 1e-4


@pytest.mark.study
@pytest.mark.parametrize("variant", VARIANTS)
def test_full_calibration(variant):
    p_value = calibration_p_value(model_of(variant).spec, 1000, 40)
    print(f"\n{variant}: corrected p = {min(p_value, 1):.3f}")
    assert p_value > 0.05 / len(VARIANTS)
