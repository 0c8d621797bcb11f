"""A posterior in the forms that ArviZ takes, by respondent and item, and without respondents."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from polybayes.arrays import Floats, Ints
from polybayes.inference.draws import flat_draws
from polybayes.inputs.responses import Responses
from polybayes.latent.simulation import draw_answers, draw_classes
from polybayes.latent.specification import Specification
from polybayes.limits import MAX_DRAW_BYTES, require_within
from polybayes.population.conditional import Sample
from polybayes.results.fit import Fit
from polybayes.results.loo import Loo
from polybayes.results.simulation import prior_probabilities

_MOST_REPEATED = 1_000_000  # respondents for whom rows with counts are repeated one by one
_USUAL_BYTES = 500 * 2**20
_BY_DRAW, _PROBABILITIES = ("chain", "draw"), ("class_probs", "item_probs")


def _respondents(responses: Responses) -> tuple[Ints, dict[str, Any]]:
    """Each respondent's row, and labels that netCDF can hold: the ids if unique, or numbers."""
    rows = np.repeat(np.arange(len(responses.counts)), responses.counts)
    ids = responses.index[rows]
    if isinstance(ids, pd.MultiIndex):
        ids = pd.Index([" | ".join(map(str, key)) for key in ids])
    labels = _labels(ids)
    return rows, {"respondent": labels if pd.Index(labels).is_unique else np.arange(len(rows))}


def _labels(index: pd.Index) -> Any:
    values = index.to_numpy()
    return values.astype(str) if values.dtype == object else values


def elpd_data(loo: Loo, responses: Responses, pattern: Ints) -> Any:
    """ArviZ's `ELPDData`, given each row's pattern."""
    from arviz_stats.utils import ELPDDataLOO

    elpd_i = None
    if responses.n_respondents > len(pattern) + _MOST_REPEATED:
        # Values by row would pass for respondents in az.compare, and give it wrong errors.
        pareto_k = xr.DataArray(loo.pareto_k[pattern], dims="row", name="responses")
    else:
        rows, coords = _respondents(responses)
        elpd_i, pareto_k = (
            xr.DataArray(values[pattern[rows]], coords, name="responses")
            for values in (loo.elpd_i, loo.pareto_k)
        )
    return ELPDDataLOO(
        elpd=loo.elpd,
        se=loo.se,
        p=loo.p,
        n_samples=loo.n_draws,
        n_data_points=responses.n_respondents,
        scale="log",
        warning=loo.n_unreliable > 0,
        good_k=loo.good_k,
        elpd_i=elpd_i,
        pareto_k=pareto_k,
    )


def log_likelihood(fit: Fit[Any], posterior: xr.Dataset) -> xr.Dataset:
    """ln P(answers), by chain, draw and respondent."""
    size = 8 * len(fit.draws()[0]) * fit.n_respondents // 2**20
    require_within(size, MAX_DRAW_BYTES // 2**20, "MB", "The log-likelihood", "use loo()")
    rows, coords = _respondents(fit.responses)
    values = np.array(list(fit.pattern_logliks(fit.patterns)))[:, fit.patterns.inverse[rows]]
    by_chain = values.reshape(posterior.sizes["chain"], -1, len(rows))
    coords |= {name: posterior[name].values for name in _BY_DRAW}
    return xr.Dataset({"responses": ((*_BY_DRAW, "respondent"), by_chain)}, coords)


def without_respondents(nodes: Mapping[str, xr.Dataset], fit: Fit[Any]) -> dict[str, xr.Dataset]:
    """The nodes, less every variable and label that runs over the respondents.

    A user's model may give that dimension any name, or stack it with another. So any dimension
    goes that is as long as the rows or could hold every respondent, unless it is the package's.
    """
    own = {dim for name in _PROBABILITIES for dim in nodes["posterior"][name].dims}
    own |= {"subgroup", "coefficient"} if fit.conditional.size else set()
    n_rows, kept = len(fit.responses.ranks), {}
    for name, node in nodes.items():
        personal = [
            dim
            for dim, size in node.sizes.items()
            if dim == "respondent"
            or (dim not in own and (size == n_rows or size >= fit.n_respondents))
        ]
        if (rest := node.drop_dims(personal)).data_vars:
            kept[name] = rest
    return kept


def to_arviz(
    fit: Fit[Any], idata: xr.DataTree, predictive: bool, draws: int | None, rng: np.random.Generator
) -> xr.DataTree:
    """See `Posterior.to_arviz`."""
    spec, sizes = fit.spec, idata["posterior"].sizes
    per_draw = 8 * np.prod([len(spec.cells.unique(level)) for level in range(3)])
    if predictive:
        per_draw += 8 * fit.responses.n_respondents * len(spec.items)
    per_draw *= sizes["chain"]
    draws = min(draws or max(_USUAL_BYTES // per_draw, 10), sizes["draw"])
    size, advice = int(per_draw * draws // 2**20), "lower `draws`, or use predictive_checks()"
    require_within(size, MAX_DRAW_BYTES // 2**20, "MB", "The result of to_arviz", advice)
    kept = np.arange(draws) * sizes["draw"] // draws
    nodes = {name: node.to_dataset() for name, node in idata.children.items()}
    for name, node in nodes.items():
        nodes[name] = (
            node.isel(draw=kept) if node.sizes.get("draw") == sizes["draw"] else node
        ).copy(deep=True)
    posterior = nodes["posterior"]
    nodes["posterior"] = _by_item(posterior, spec)
    if predictive:
        rows, coords = _respondents(fit.responses)
        ranks, coords = fit.responses.ranks[rows], coords | {"item": spec.names}
        nodes["observed_data"] = _answers(ranks, ranks < 0, (), coords)
        sources = {"posterior": posterior}
        if not fit.users_model:
            sources["prior"] = _prior_like(posterior, spec, rng)
            nodes["prior"] = _by_item(sources["prior"], spec)
        for name, source in sources.items():
            flat = (source[v].values.reshape(sizes["chain"] * draws, -1) for v in _PROBABILITIES)
            drawn: Iterable[tuple[Floats, ...]] = zip(*flat, strict=True)
            if name == "posterior" and isinstance(sample := fit.patterns, Sample):
                thinned = Fit(fit.model, fit.responses, None, *flat_draws(spec, source))
                strata = sample.strata[sample.inverse[rows]]
                drawn = ((probs[strata], cells) for probs, cells in thinned.draws_for(sample))
            simulated = _simulated(spec, drawn, len(ranks), rng)
            by_draw = {dim: posterior[dim].values for dim in _BY_DRAW}
            by_chain = simulated.reshape(-1, draws, *ranks.shape)
            nodes[f"{name}_predictive"] = _answers(by_chain, ranks < 0, _BY_DRAW, coords | by_draw)
    return xr.DataTree.from_dict(nodes)


def _by_item(draws: xr.Dataset, spec: Specification) -> xr.Dataset:
    """``item_probs`` from cells to items x groups x categories."""
    names = list(spec.cells.names)
    labels, places = {}, []
    for name in names:
        values = pd.Index(_labels(pd.Index(spec.cells.get_level_values(name).tolist())))
        place, labels[name] = values.factorize(sort=values.dtype.kind in "iuf")
        places.append(place)
    cells = draws["item_probs"].values
    table = np.full((*cells.shape[:2], *map(len, labels.values())), np.nan)
    table[:, :, *places] = cells
    # A user's own model may have dimensions of these names, with other labels.
    taken = {name: f"{name}_" for name in names if name in draws.dims or name in draws.variables}
    rest = draws.drop_vars("item_probs").rename(taken)
    if not any("cell" in variable.dims for variable in rest.values()):
        rest = rest.drop_dims("cell")
    coords = {name: _labels(index) for name, index in labels.items()}
    return rest.assign(item_probs=((*_BY_DRAW, *names), table)).assign_coords(coords)


def _prior_like(posterior: xr.Dataset, spec: Specification, rng: np.random.Generator) -> xr.Dataset:
    """As many draws of the probabilities from the prior."""
    prior = posterior[list(_PROBABILITIES)].drop_attrs().copy(deep=True)
    classes, cells = (prior[name].values for name in _PROBABILITIES)
    for draw in np.ndindex(classes.shape[:2]):
        classes[draw], cells[draw] = prior_probabilities(spec, rng)
    if "prevalence" in posterior:
        prior["prevalence"] = posterior["prevalence"].copy(
            data=classes @ spec.attributes.to_numpy()
        )
    return prior


def _simulated(
    spec: Specification, draws: Iterable[tuple[Floats, ...]], n: int, rng: np.random.Generator
) -> Ints:
    return np.array(
        [draw_answers(spec, draw_classes(classes, n, rng), cells, rng) for classes, cells in draws]
    )


def _answers(ranks: Ints, missing: Any, dims: tuple[str, ...], coords: Any) -> xr.Dataset:
    """Ranks by (..., respondent, item), and their sums. They stay whole numbers if complete."""
    totals = (ranks * ~missing).sum(axis=-1)
    values = np.where(missing, np.float32("nan"), ranks) if missing.any() else ranks
    dims = (*dims, "respondent")
    return xr.Dataset(
        {"responses": ((*dims, "item"), values), "total_score": (dims, totals)}, coords
    )
