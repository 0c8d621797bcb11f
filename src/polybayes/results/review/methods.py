"""A methods paragraph for the user's paper, and the works that it cites."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any

import pandas as pd

from polybayes import __version__
from polybayes.findings import p_value
from polybayes.results.fit import Fit

# By the words that a sentence cites a work with: its first author, and its year.
WORKS = {
    ("Chen", "2018"): "Chen, J., & de la Torre, J. (2018). Introducing the general polytomous "
    "diagnosis modeling framework. Frontiers in Psychology, 9, 1474.",
    ("Hoffman", "2014"): "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler. Journal of "
    "Machine Learning Research, 15, 1593–1623.",
    ("Johnson", "2018"): "Johnson, M. S., & Sinharay, S. (2018). Measures of agreement to assess "
    "attribute-level classification accuracy and consistency for cognitive diagnostic assessments. "
    "Journal of Educational Measurement, 55, 635–664.",
    ("Ma &", "2016"): "Ma, W., & de la Torre, J. (2016). A sequential cognitive diagnosis model "
    "for polytomous responses. British Journal of Mathematical and Statistical Psychology, 69, "
    "253–275.",
    ("Maydeu-Olivares", "2006"): "Maydeu-Olivares, A., & Joe, H. (2006). Limited information "
    "goodness-of-fit testing in multidimensional contingency tables. Psychometrika, 71, 713–732.",
    ("Newton", "1994"): "Newton, M. A., & Raftery, A. E. (1994). Approximate Bayesian inference "
    "with the weighted likelihood bootstrap. Journal of the Royal Statistical Society B, 56, 3–48.",
    ("Stefanutti", "2020"): "Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). "
    "Extending the basic local independence model to polytomous data. Psychometrika, 85, 684–715.",
    ("Varadhan", "2008"): "Varadhan, R., & Roland, C. (2008). Simple and globally convergent "
    "methods for accelerating the convergence of any EM algorithm. Scandinavian Journal of "
    "Statistics, 35, 335–353.",
    ("Vehtari", "2021"): "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: An improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis, 16, 667–718.",
}


def data(fit: Fit[Any]) -> Iterator[str]:
    """The sample, the items and the missing answers."""
    fewest, most = fit.spec.n_categories.min(), fit.spec.n_categories.max()
    yield (
        f"The data were the answers of {fit.n_answering:,} respondents to {len(fit.spec.items):,} "
        f"items with {fewest if fewest == most else f'{fewest} to {most}'} categories."
    )
    if (missing := 1 - fit.n_answers.mean() / max(fit.n_answering, 1)) > 1e-9:
        yield f"Missing answers ({missing:.1%}) were taken to be missing at random."


def priors(facts: dict[str, str]) -> Iterator[str]:
    """The priors, from the lines that describe a posterior."""
    for label, text in facts.items():
        if label.startswith("Prior"):
            yield f"The {label.lower()} {'were' if label == 'Priors' else 'was'}: {text}."


def checks(indices: pd.Series | None) -> Iterator[str]:
    """How fit and classification were judged."""
    if indices is not None and indices["df"] > 0:
        text = (
            "Fit was tested by M2 (Maydeu-Olivares & Joe, 2006): M2({df:.0f}) = {M2:.1f}, {test}, "
            "RMSEA2 = {RMSEA2:.3f}, 90% CI [{RMSEA2_lower:.3f}, {RMSEA2_upper:.3f}], "
            "SRMSR = {SRMSR:.3f}."
        )
        yield text.format(test=p_value(indices["p"]), **indices)
    yield "Classification consistency follows Johnson and Sinharay (2018)."


def paragraph(sentences: Iterable[str], packages: Iterable[str], seed: int | None) -> str:
    """The sentences, the software, and then a line for each work that they cite."""
    libraries = ", ".join(f"{name} {version(name)}" for name in packages)
    seeded = "" if seed is None else f", with seed {seed}"
    text = " ".join(
        [*sentences, f"The software was polybayes {__version__} ({libraries}){seeded}."]
    )
    cited = [work for (author, year), work in WORKS.items() if author in text and year in text]
    return "\n\n".join([text, "References", *cited])
