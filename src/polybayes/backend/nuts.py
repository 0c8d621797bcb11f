"""The NUTS run, through nutpie."""

from dataclasses import replace

import numpy as np
import nutpie
import xarray as xr

from polybayes.backend.graph import build_alone
from polybayes.inference.chain import State
from polybayes.inference.convergence import Convergence
from polybayes.inference.draws import common_length, labelled
from polybayes.inference.run import DRAWS, Run
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.latent.variables import Variables
from polybayes.parallel import n_threads
from polybayes.progress import is_shown


def sample_nuts(
    spec: Specification,
    responses: Responses,
    states: list[State],
    run: Run,
    rng: np.random.Generator,
) -> tuple[xr.DataTree, Convergence]:
    """Run, and if that is not enough, once more at four times the length (times the effort)."""
    model, variables = build_alone(spec, responses), Variables(spec)
    names = [variable.name for variable in model.free_RVs]
    points = [variables.to_point(state) for state in states]
    starts = [np.concatenate([p[v.name].ravel() for v in model.value_vars]) for p in points]
    compiled = nutpie.compile_pymc_model(model, var_names=names)
    # nutpie asks for a start by seed and not by chain, so the chains pick theirs at random.
    compiled = replace(
        compiled, initial_point_func=lambda seed: starts[int(seed or 0) % len(starts)].copy()
    )

    def attempt(draws: int) -> tuple[xr.DataTree, Convergence]:
        trace = nutpie.sample(
            compiled,
            draws=draws,
            tune=DRAWS if run.tune is None else max(run.tune, 1),
            chains=run.chains,
            cores=n_threads(run.n_jobs),
            seed=int(rng.integers(2**62)),
            target_accept=0.9,
            save_warmup=False,
            progress_bar=is_shown(run.progress),
        )
        values = {name: trace["posterior"][name].values for name in names}
        # After an interruption the chains differ in length, and the shorter ones end in NaN.
        chains, n = common_length(np.isfinite(values["class_probs"][..., 0]).sum(axis=1))
        values = {name: value[chains, :n] for name, value in values.items()}
        cut = int((len(chains), n) != (run.chains, draws))
        posterior = labelled(spec, values, variables.table(values), sampler="nuts", interrupted=cut)
        stats = trace["sample_stats"].to_dataset().isel(chain=chains, draw=slice(n))
        stats = stats.drop_attrs().assign_coords(chain=posterior["chain"])
        idata = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})
        return idata, Convergence.of(spec, idata)

    first, longer = attempt(run.draws or DRAWS), int(4 * DRAWS * run.effort)
    if run.draws or first[1].converged or first[1].interrupted or longer <= DRAWS:
        return first
    try:
        second = attempt(longer) if run.has_room(spec, longer) else first
    except KeyboardInterrupt:
        return first
    return max(first, second, key=lambda outcome: outcome[1].chains * outcome[1].draws)
