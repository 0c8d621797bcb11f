"""The default EM fit of every real test, for two seeds, beside GDINA's default fit."""

import time

from tests.benchmarks import posteriors
from tests.benchmarks.gdina import in_r


def names():
    return [name for name in posteriors.names() if name != posteriors.SIMULATED]


def measure(name, data_folder, seed, cap):
    model, responses = posteriors.load(name, data_folder, seed)
    model.fit(responses.take(slice(50)), starts=1, max_iterations=1)  # loads the kernels
    fits, start = [], time.perf_counter()
    while len(fits) < 2 and time.perf_counter() - start < cap:
        fits.append(model.fit(responses, seed=seed + len(fits), progress=False))
    seconds = (time.perf_counter() - start) / len(fits)
    prevalence = [fit.class_probs @ model.profiles for fit in fits]
    peer = in_r(
        "cat(seconds(fit <- fitted()), sprintf('%.3f', logLik(fit)))", model, responses, cap
    )
    return {
        "Seconds": f"{seconds:.3g}",
        "GDINA, s": f"{peer[0]:.3g}" if peer else f"> {cap:.0f}",
        "Ratio": f"{peer[0] / seconds:.1f}" if peer else f"> {cap / seconds:.1f}",
        "Log-likelihood above GDINA's": f"{fits[0].loglik - peer[1]:z.2f}" if peer else "",
        "Gap in prevalence": f"{(prevalence[0] - prevalence[-1]).abs().max():.2f}"
        if len(fits) > 1
        else "",
        "Verdicts": ", ".join(fit.verdict().level for fit in fits) if seconds < 3 else "",
    }
