"""The NUTS run, through nutpie."""

from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np
import nutpie
import xarray as xr

from polybayes.arrays import Floats
from polybayes.backend.graph import build_alone
from polybayes.backend.points import unconstraining
from polybayes.inference.convergence import Convergence
from polybayes.inference.draws import labelled
from polybayes.inference.run import Run, dispersed_starts
from polybayes.inference.trace import Trace, common_length
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.latent.state import joined, named
from polybayes.parallel import n_threads
from polybayes.progress import is_shown

_DRAWS = 1000


def sample_nuts(
    spec: Specification, responses: Responses, run: Run, rng: np.random.Generator
) -> tuple[xr.DataTree, Convergence]:
    """Run, and if that is not enough, once more at four times the length (times the effort)."""
    model, starts = (
        build_alone(spec, responses),
        dispersed_starts(spec, responses.patterns, run, rng),
    )
    names = [variable.name for variable in model.free_RVs]
    forward = unconstraining(model, model.free_RVs, "FAST_COMPILE")
    values = (named(spec, start) for start in starts)
    points = [np.concatenate([v.ravel() for v in forward(*map(own.get, names))]) for own in values]
    compiled = nutpie.compile_pymc_model(model, var_names=names)

    def attempt(draws: int) -> tuple[xr.DataTree, Convergence]:
        chains, trace = (
            _run_chains(compiled, points, draws, run, rng),
            Trace(spec, starts[0], run.chains, draws),
        )
        for number, chain in enumerate(chains):
            drawn = {name: chain["posterior"][name].values[0] for name in names}
            for n in range(len(drawn[names[0]])):
                trace.append(number, joined(spec, {name: drawn[name][n] for name in names}))
        kept, n = common_length(trace.lengths)
        cut = int((len(kept), n) != (run.chains, draws))
        closed = trace.close()
        posterior = labelled(
            spec, closed, sampler="nuts", interrupted=cut, mirrored_draws=trace.mirrored
        )
        stats = xr.concat(
            [chains[c]["sample_stats"].dataset.isel(draw=slice(n)) for c in kept], "chain"
        )
        stats = stats.drop_attrs().assign_coords(chain=posterior["chain"])
        idata = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})
        return idata, Convergence.of(spec, idata)

    first = attempt(run.draws or _DRAWS)
    longer = run.most_draws(spec, int(4 * _DRAWS * run.effort))
    if run.draws or first[1].converged or first[1].interrupted or longer <= _DRAWS:
        return first
    try:
        second = attempt(longer)
    except KeyboardInterrupt:
        return first
    return max(first, second, key=lambda outcome: outcome[1].chains * outcome[1].draws)


def _run_chains(
    compiled: Any, points: list[Floats], draws: int, run: Run, rng: np.random.Generator
) -> list[xr.DataTree]:
    """A run of nutpie for each chain, since it cannot give a chain a start of its own otherwise.

    After Ctrl-C there are fewer chains, or shorter ones.
    """
    chains: list[xr.DataTree] = []
    seeds = rng.integers(2**62, size=len(points)).tolist()
    for batch in batched(zip(points, seeds, strict=True), n_threads(run.n_jobs), strict=False):
        running = [
            nutpie.sample(
                replace(compiled, initial_point_func=lambda _, point=point: point.copy()),
                draws=draws,
                tune=_DRAWS if run.tune is None else max(run.tune, 1),
                chains=1,
                seed=seed,
                target_accept=0.9,
                save_warmup=False,
                progress_bar=is_shown(run.progress) and place == 0,
                blocking=False,
            )
            for place, (point, seed) in enumerate(batch)
        ]
        try:
            while running:
                chains.append(running[0].wait())
                running.pop(0)
        except KeyboardInterrupt:
            return chains + [sampler.abort() for sampler in running]
    return chains
