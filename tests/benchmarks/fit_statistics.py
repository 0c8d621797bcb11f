"""The statistics of a fit, beside those of R's GDINA and CDM. Each is the best of three calls."""

import time

from tests.benchmarks import posteriors
from tests.benchmarks.gdina import in_r

BY_CDM = "CDM::gdina(x, q, progress = FALSE, calc.se = FALSE, reduced.skillspace = FALSE)"
CALLS = {
    "fit_indices": ("fitted()", "modelfit(fit)"),
    "local_dependence": ("fitted()", "itemfit(fit)"),
    "select_forms": ("fitted()", "modelcomp(fit)"),
    "accuracy": ("fitted()", "CA(fit)"),
    "reliability": (BY_CDM, "CDM::cdm.est.class.accuracy(fit, n.sims = 0)"),
    "item_fit": (BY_CDM, "CDM::itemfit.sx2(fit)"),
    "attribute_correlations": (BY_CDM, "CDM::skill.cor(fit)"),
}


def names():
    return [f"{method}, {test}" for method in CALLS for test in ("ecpe", "fraction15")]


def measure(name, data_folder, seed, cap):
    method, test = name.split(", ")
    model, responses = posteriors.load(test, data_folder, seed)
    times = []
    for _ in range(3):
        fit = model.fit(responses, seed=seed)  # a fit remembers its statistics
        start = time.perf_counter()
        getattr(fit, method)()
        times.append(time.perf_counter() - start)
    fitting, call = CALLS[method]
    script = f"fit <- {fitting}; cat(min(replicate(3, seconds({call}))))"
    (peer,) = in_r(script, model, responses, cap)
    return {
        "Seconds": f"{min(times):.3g}",
        "Peer": call.split("(")[0] if "::" in call else f"GDINA::{call.split('(')[0]}",
        "Peer, s": f"{peer:.3g}",
        "Ratio": f"{peer / min(times):.1f}",
    }
