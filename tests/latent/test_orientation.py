import itertools

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.latent.orientation import orient
from tests.variants import logliks, model_of, simulate

POWER_SET = pd.DataFrame(itertools.product(range(3), range(2)), columns=["a", "b"])


@pytest.mark.parametrize(
    ("model", "n_mirrors"),
    [
        (model_of("saturated"), 2),
        (model_of("llm"), 2),
        (model_of("dina"), 0),
        (model_of("saturated-monotone"), 0),
        (model_of("saturated-hierarchy"), 0),
        (model_of("polim"), 0),
        (pb.PoLIM(POWER_SET, categories={"a": range(3), "b": range(2)}), 5),
    ],
)
def test_mirror_images_have_one_likelihood_and_one_orientation(model, n_mirrors):
    spec, truth = model.spec, simulate(model, 30)
    class_probs = np.random.default_rng(0).dirichlet(np.full(len(spec.classes), 20))
    table = spec.to_table(truth.item_probs.to_numpy())
    mirrors = spec.symmetries
    assert len(mirrors) == n_mirrors
    assert not orient(spec, class_probs[None].copy(), table[None].copy()).any()
    wanted = logliks(spec, truth.ranks, class_probs, table[spec.is_cell])
    for (classes, _), rows in mirrors:
        image = class_probs[None, classes], table[None, rows]
        np.testing.assert_allclose(
            logliks(spec, truth.ranks, image[0][0], image[1][0, spec.is_cell]), wanted
        )
        assert orient(spec, *image).all()
        np.testing.assert_array_equal(image[0][0], class_probs)
        np.testing.assert_array_equal(image[1][0], table)
