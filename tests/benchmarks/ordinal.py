"""Items solved in steps, and attributes with levels, beside R's GDINA."""

import time

import polybayes as pb
from tests.benchmarks.gdina import in_r
from tests.benchmarks.peers import timed

CASES = {"graded20, by step": "q_by_step.csv", "levels30": "q_matrix.csv"}


def names():
    return list(CASES)


def measure(name, data_folder, seed, cap):
    folder, sequential = data_folder / name.split(",")[0], "step" in name
    model = pb.GPDM(folder / CASES[name], sequential=sequential)
    model, responses = model.bind(folder / "responses.csv")
    seconds, fit = timed(lambda: model.fit(responses, seed=seed))
    start = time.perf_counter()
    posterior = model.sample(responses, seed=seed, progress=False)
    sampling = time.perf_counter() - start
    script = f"""q <- read.csv("{folder / CASES[name]}")[-1]
    if (!is.null(q$step)) q <- cbind(item = cumsum(q$step == 1), q)
    cat(seconds(fit <- fitted()), sprintf("%.3f", logLik(fit)))"""
    peer, loglik = in_r(script, model, responses, cap)
    return {
        "Parameters": str(fit.n_parameters),
        "EM, s": f"{seconds:.2g}",
        "Log-likelihood": f"{fit.loglik:.3f}",
        "GDINA, s": f"{peer:.2g}",
        "GDINA's log-likelihood": f"{loglik:.3f}",
        "Ratio": f"{peer / seconds:.1f}",
        "Posterior, s": f"{sampling:.1f}" + ("" if posterior.converged else " (not converged)"),
    }
