"""The PyMC distributions of a latent class model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import LogOddsTransform
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from pytensor.scalar import Cast
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import DirichletRV

from polybayes.backend.ops import log_likelihood, restricted_cells
from polybayes.inputs.responses import Responses
from polybayes.kernels.restrictions import ADDITIVE, IDENTITY
from polybayes.latent.specification import Specification
from polybayes.measurement.portions import allowed_portions, prior_portions
from polybayes.priors.smooth import Normal


class _TiltedDirichletRV(DirichletRV):
    pass


class TiltedDirichlet(pm.Dirichlet):
    """A Dirichlet whose chains start further along its tilt than PyMC's jitter can undo.

    Initial values would do the same, but `pm.observe` and `pm.do` refuse a model that has any.
    """

    rv_op = _TiltedDirichletRV()

    def support_point(rv: Any, size: Any, a: Any) -> TensorVariable:
        sharp = pt.maximum((a / a.max(-1, keepdims=True)) ** 3, 0.01)
        return pt.broadcast_to(sharp / sharp.sum(-1, keepdims=True), rv.shape)


class _JointLogOdds(LogOddsTransform):
    """Log odds for the entries of one multivariate variable."""

    ndim_supp = 1

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -(pt.softplus(value) + pt.softplus(-value)).sum(axis=-1)


def normal(variable: Normal, dims: list[str]) -> TensorVariable:
    """The variable on its normal scale. A pooled mean is integrated out."""
    n, name, sd = len(variable.labels), variable.name, variable.sd
    if variable.log:
        return pt.log(pm.LogNormal(name, variable.mean, sd, dims=dims))
    if not variable.pooled:
        return pm.Normal(name, variable.mean, sd, dims=dims)
    root = np.linalg.cholesky(sd**2 * np.eye(n) + variable.pooled**2)
    return pm.MvNormal(name, np.full(n, variable.mean), chol=root, dims=dims)


def portions(name: str, spec: Specification, dims: str) -> TensorVariable:
    """Independent Betas, conditioned on giving a table that the restrictions allow."""
    nonlinear = (p for p in spec.parts if p.kind == ADDITIVE and p.link != IDENTITY)
    some_not_allowed = any(part.monotone and part.n_categories > 2 for part in nonlinear)

    def logp(value: Any, a: Any, b: Any) -> Any:
        density = pm.logp(pm.Beta.dist(a, b), value).sum()
        if some_not_allowed:
            return pt.switch(pt.isnan(restricted_cells(spec, value)).any(), -np.inf, density)
        return density

    def random(a: Any, b: Any, rng: np.random.Generator, size: Any) -> Any:
        batch = () if size is None else tuple(size)
        draws = [prior_portions(spec, rng) for _ in np.ndindex(batch)]
        return np.reshape(draws, (*batch, -1))

    return pm.CustomDist(
        name,
        *spec.portion_prior.T,
        logp=logp,
        random=random,
        support_point=lambda rv, size, a, b: pt.as_tensor(allowed_portions(spec)),
        signature="(s),(s)->(s)",
        default_transform=_JointLogOdds(),
        dims=dims,
    )


def marginal_answers(
    name: str, spec: Specification, class_probs: Any, item_probs: Any, data: Any, dims: Any
) -> TensorVariable:
    """Each respondent's answers, with the class summed out.

    Answers are ranks from 0. A rank of -1 is a missing answer and leaves the likelihood.
    """
    cell_number = np.maximum(spec.is_cell.cumsum() - 1, 0).reshape(spec.is_cell.shape)
    categories = {item.name: item.categories for item in spec.items}
    by_respondent = class_probs.ndim == 2

    def dist(class_probs: Any, item_probs: Any, size: Any) -> Any:
        classes = pm.Categorical.dist(class_probs, size=size)
        table = item_probs[cell_number] * spec.is_cell
        return pm.Categorical.dist(table[pt.as_tensor(spec.rows.T.astype(int))[classes]])

    def logp(value: Any, class_probs: Any, item_probs: Any) -> Any:
        # PyMC widens the data to the variable's dtype, which would copy them on every call.
        if value.owner and isinstance(getattr(value.owner.op, "scalar_op", None), Cast):
            value = value.owner.inputs[0] if value.owner.inputs[0].dtype == "int32" else value
        answers, ranks = pt.atleast_2d(value), _present_value(value)
        if ranks is None or ranks.ndim != 2 or ranks.shape[1] != len(spec.items):
            ranks = np.empty((0, len(spec.items)), np.int8)
        elif ((ranks < -1) | (ranks >= spec.n_categories)).any():
            ranks = ranks[:0]
        known = Responses.from_ranks(ranks, categories)
        classes = class_probs if by_respondent else class_probs.ravel()
        pointwise = log_likelihood(spec, known, answers, classes, item_probs.ravel())
        return pointwise if value.ndim == 2 else pointwise[0]

    return pm.CustomDist(
        name,
        class_probs,
        item_probs,
        dist=dist,
        logp=logp,
        signature="(c),(k)->(j)",
        dtype="int64",
        observed=data,
        shape=data.shape,
        dims=dims,
    )


def _present_value(value: Any) -> Any:
    """What the data hold now. It only saves time: the Op is right for any other value too."""
    while value.owner is not None and value.owner.inputs:
        value = value.owner.inputs[0]
    if isinstance(value, SharedVariable):
        return np.asarray(value.get_value())
    return np.asarray(value.data) if isinstance(value, Constant) else None
