"""A posterior whose spread is that of the sampling design.

The chains sample the posterior of the weighted likelihood. Its centre is right, but its spread
is that of as many independent respondents. So the draws are stretched about their mean by the
design effects of the sandwich, after Williams and Savitsky (2021).

A design of a few dozen clusters cannot give the covariance of hundreds of parameters. Only the
*key* quantities, such as prevalences and coefficients, are stretched jointly, so that their
differences come out right too. Every other parameter has a factor of its own.
"""

from typing import Any

import numpy as np
import xarray as xr

from polybayes.arrays import Floats
from polybayes.inference.draws import flat_draws
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.latent.strata import patterns_for
from polybayes.limits import require_within
from polybayes.population.conditional import Conditional
from polybayes.population.parametric import Parametric
from polybayes.results.information import MOST_PARAMETERS
from polybayes.results.sample_facts import SampleFacts, critical_value
from polybayes.results.sandwich import Sandwich
from polybayes.results.shifts import cell_entries, n_slopes, shifted_cells, shifted_population

AS_SAMPLED = "pseudo_posterior"
_PRIOR_PEOPLE = 2.0  # a flat prior's worth
_FEW_CLASSES = 16  # each of which is a key
_NEARLY_NOTHING = 1e-3  # of a key's variance


def require_adjustable(spec: Specification) -> None:
    """Refuse, before sampling, a model that is too large for its design effects to be found."""
    population = spec.population
    size = spec.n_parameters + population.n_unseen_parameters
    if isinstance(population, Conditional) and population.is_coarse:
        size += (
            len(spec.classes) - population.n_own + population.features.shape[1] * population.n_terms
        )
    owner, advice = "The posterior under a sampling design", "use fit() and its bootstrap()"
    require_within(size, MOST_PARAMETERS, "parameters", owner, advice)


def as_sampled(idata: xr.DataTree) -> xr.DataTree:
    """The draws as the chains made them, with the variables of their prior."""
    if AS_SAMPLED not in idata.children:
        return idata
    return xr.DataTree.from_dict({"posterior": idata[AS_SAMPLED].to_dataset()})


def design_based(spec: Specification, responses: Responses, idata: xr.DataTree) -> xr.DataTree:
    """The same tree with stretched draws. The chains' own move to the group `AS_SAMPLED`."""
    sampled = idata["posterior"].to_dataset()
    shape = sampled.sizes["chain"], sampled.sizes["draw"]
    modes = idata["modes"]["mode"].values if "modes" in idata.children else np.zeros(shape[0])
    draws = np.hstack(flat_draws(spec, sampled))
    for mode in np.unique(modes):
        own = np.repeat(modes == mode, shape[1])
        values = {
            k: v.values[modes == mode].reshape(own.sum(), *v.shape[2:]) for k, v in sampled.items()
        }
        draws[own] = _stretched(spec, responses, draws[own], values)
    cuts = np.cumsum([len(spec.classes), len(spec.cells)])
    classes, cells, conditional = np.split(draws.reshape(*shape, -1), cuts, axis=2)
    new = {"class_probs": classes, "item_probs": cells}
    if "prevalence" in sampled:
        new["prevalence"] = classes @ spec.attributes.to_numpy(float)
    if isinstance(spec.population, Conditional):
        new |= {name: value for name, (_, value) in spec.population.named(conditional).items()}
    posterior = sampled[list(new)].copy(data={k: np.ascontiguousarray(v) for k, v in new.items()})
    nodes = {name: node.to_dataset() for name, node in idata.children.items()}
    return xr.DataTree.from_dict(nodes | {"posterior": posterior, AS_SAMPLED: sampled})


def _stretched(
    spec: Specification, responses: Responses, draws: Floats, values: dict[str, Floats]
) -> Floats:
    """The draws of one mode, as (draw, entry of `Sandwich`'s centre)."""
    centre, facts = draws.mean(axis=0), SampleFacts.of(spec, responses)
    sandwich = Sandwich(spec, responses, patterns_for(spec, responses), centre, _PRIOR_PEOPLE)
    # Errors from few clusters are uncertain themselves, which widens an interval as t does.
    design, model = sandwich.information.spread * _widening(facts.degrees), sandwich.model_spread
    is_cell, stretched = cell_entries(spec, len(centre)), np.empty_like(draws)
    factors = _factors(design[:, is_cell], model[:, is_cell])
    stretched[:, is_cell] = _cells(spec, draws[:, is_cell], factors, values)

    own = draws[:, ~is_cell]
    deviations = own - centre[~is_cell]
    # Beyond the keys the clusters matter little, and the weights as they do for the items.
    moved = _by_keys(
        spec, deviations, design[:, ~is_cell], model[:, ~is_cell], float(np.median(factors))
    )
    further = _widening(np.array(facts.subgroup_degrees)) / _widening(facts.degrees)
    moved[:, len(spec.classes) :][:, : further.size * len(spec.classes)] *= further.repeat(
        len(spec.classes)
    )
    own = shifted_population(spec, own, moved - deviations)
    if isinstance(spec.population, Parametric):
        variables = spec.population.smooth.joined(values, len(own))
        own = np.array(
            [_nearest(spec.population, *pair) for pair in zip(own, variables, strict=True)]
        )
    stretched[:, ~is_cell] = own
    return stretched


def _nearest(population: Parametric, class_probs: Floats, x: Floats) -> Floats:
    """The population's own probabilities that come closest to these, from variables nearby."""
    for _ in range(3):
        x = population.maximise(np.bincount(population.member_of, class_probs), x)[1]
    return population.smooth(x)


def _widening(degrees: Any) -> Any:
    return critical_value(0.95, degrees) / critical_value(0.95, None)


def _factors(design: Floats, model: Floats) -> Floats:
    """By column of two spreads, the root of its design effect; 1 where neither moves it."""
    return np.sqrt(((design**2).sum(axis=0) + 1e-20) / ((model**2).sum(axis=0) + 1e-20))


def _cells(
    spec: Specification, draws: Floats, factors: Floats, values: dict[str, Floats]
) -> Floats:
    cells = shifted_cells(spec, draws, (factors - 1) * (draws - draws.mean(axis=0)))
    if not spec.parts:
        return cells
    # A restricted row follows its portions, which take the mean factor of their part.
    by_row = spec.to_table(factors).sum(axis=1) / spec.is_cell.sum(axis=1)
    by_part = [by_row[p.first_row : p.first_row + p.n_rows].mean() for p in spec.parts]
    scale = np.repeat(by_part, [part.n_portions for part in spec.parts])
    angles = np.arcsin(np.sqrt(values["shares"]))
    portions = np.sin(angles + (scale - 1) * (angles - angles.mean(axis=0))) ** 2
    portions = (portions * values["shares"].mean(axis=0) / portions.mean(axis=0)).clip(
        1e-12, 1 - 1e-12
    )
    tables = spec.to_table(cells)
    for table, moved, sampled in zip(tables, portions, values["shares"], strict=True):
        if not spec.apply_portions(moved, table):
            spec.apply_portions(sampled, table)
    return tables[:, spec.is_cell]


def _by_keys(
    spec: Specification, deviations: Floats, design: Floats, model: Floats, otherwise: float
) -> Floats:
    """The population's deviations, stretched along the keys, and ``otherwise`` by a factor."""
    key_draws, key_design, key_model = (_keys(spec, a) for a in (deviations, design, model))
    sds = np.sqrt((key_model**2).sum(axis=0)) + 1e-12
    key_draws, key_design, key_model = key_draws / sds, key_design / sds, key_model / sds
    # The draws' own covariance shows what the prior did. For many keys it is too noisy alone.
    trust = len(deviations) / (len(deviations) + 3 * len(sds))
    with_keys = trust * key_draws.T @ deviations / len(deviations)
    with_keys += (1 - trust) * key_model.T @ model
    covariance = _keys(spec, with_keys) / sds
    # Some keys nearly follow from others. What is left of them has no design effect to speak of.
    floor = _NEARLY_NOTHING * np.eye(len(sds))
    whiten = _power(key_model.T @ key_model + floor, -0.5)
    effects = whiten @ (key_design.T @ key_design + floor) @ whiten
    stretch = _power(covariance, -0.5) @ _power(effects, 0.5) @ _power(covariance, 0.5)
    inverse = _power(covariance, -1)
    # A key that clearly spreads less than the data allow is ruled by the prior, which has no
    # design effect. The joint stretch then misses the other keys' own, so each is set right.
    from_data = np.minimum(1.5 * np.diag(covariance), 1)
    wanted = np.diag(covariance) * (1 + from_data * (_factors(key_design, key_model) ** 2 - 1))
    for _ in range(10):
        reached = ((covariance @ stretch) * stretch).sum(axis=0)
        stretch = (stretch * np.sqrt((wanted + 1e-12) / (reached + 1e-12))) @ inverse @ covariance
    slopes = inverse @ with_keys
    return key_draws @ stretch @ slopes + otherwise * (deviations - key_draws @ slopes)


def _keys(spec: Specification, rows: Floats) -> Floats:
    """A linear function of the class probabilities followed by the ``conditional``."""
    space, n_classes, end = spec.space, len(spec.classes), rows.shape[1] - n_slopes(spec)
    vectors = rows[:, :end].reshape(len(rows), -1, n_classes)
    attributes = space.attributes.to_numpy(float)
    level = (attributes if space.levels is None else space.levels).mean(axis=1)
    # Clusters differ above all in their level, and so in both its mean and its spread.
    features = np.column_stack([attributes if attributes.size else level, level**2])
    if n_classes <= _FEW_CLASSES and (vectors.shape[1] == 1 or not attributes.size):
        features = np.eye(n_classes)
    return np.hstack([(vectors @ features).reshape(len(rows), -1), rows[:, end:]])


def _power(matrix: Floats, exponent: float) -> Floats:
    """Of a symmetric matrix, in the directions where it is not zero."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-6
    return (vectors[:, kept] * values[kept] ** exponent) @ vectors[:, kept].T
