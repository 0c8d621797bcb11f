"""The demo: data simulated from the three papers' designs, analysed and set beside the truth."""

from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import polybayes as pb
from polybayes.cli.console import Console
from polybayes.cli.folder import Folder
from polybayes.cli.outputs import REPORT, TEST_FILES, fit_files, write_fit, write_test
from polybayes.gpdm.review import GPDMReview
from polybayes.inputs.responses import Responses
from polybayes.polim.review import PoLIMReview
from polybayes.reports.spreadsheet import write_csv

# Each analysis keeps its simulated inputs too, as models for a user's own files.
_FILES = {
    "gpdm": [*fit_files(GPDMReview), "responses.csv", "q_matrix.csv"],
    "polim": [*fit_files(PoLIMReview), "responses.csv", "states.csv"],
    "monotonicity": [*TEST_FILES, "responses.csv"],
}
_RESPONDENTS = 1000
_STATES = 30  # like the GPDM's 32 profiles, so that both use the same compiled kernels


def run_demo(out: Path, overwrite: bool, run: dict[str, Any], console: Console) -> bool:
    """Run the three analyses, and return whether Ctrl-C cut them short."""
    places = chain([out], (out / f"run-{n}" for n in count(2)))
    root = (
        out if overwrite else next(p for p in places if not any((p / k).exists() for k in _FILES))
    )
    with (
        Folder(root / "gpdm", _FILES["gpdm"], overwrite) as gpdm,
        Folder(root / "polim", _FILES["polim"], overwrite) as polim,
        Folder(root / "monotonicity", _FILES["monotonicity"], overwrite) as test,
    ):
        console.say("All data in this demo are simulated, so the truth is known.")
        console.say("The first run compiles the samplers, and later ones are quicker.")
        rng = np.random.default_rng(run["seed"])
        if _gpdm(gpdm, rng, run, console) or _polim(polim, rng, run, console):
            return True
        _monotonicity(test, rng, run, console)
    console.say("\nOpen these in a browser. Their folders hold the tables and the simulated files.")
    for kind in _FILES:
        console.say(f"  {root / kind / REPORT}")
    return False


def _begin(title: str, story: str, responses: Responses, folder: Folder, console: Console) -> None:
    console.say(f"\n\n{title}\n{'=' * len(title)}\n{story}")
    ids = pd.Index([f"p{n:04}" for n in range(1, len(responses.ranks) + 1)], name="id")
    write_csv(responses.to_frame().set_axis(ids), folder.file("responses.csv"))


def _gpdm(folder: Folder, rng: np.random.Generator, run: dict[str, Any], console: Console) -> bool:
    q_matrix, responses = pb.simulate_gpdm(_RESPONDENTS, 30, seed=rng)
    story = "Which of 5 attributes do 1,000 people master, from 30 items that score 0 to 2?"
    _begin("1. GPDM (Chen & de la Torre, 2018)", story, responses, folder, console)
    write_csv(q_matrix.rename_axis("item"), folder.file("q_matrix.csv"))
    review = write_fit(pb.GPDM(q_matrix).sample(responses, **run), folder, console)
    console.say("\nShare who master each attribute, with its 95% interval:")
    console.table(review.beside_truth(responses))
    return review.run.interrupted


def _polim(folder: Folder, rng: np.random.Generator, run: dict[str, Any], console: Console) -> bool:
    states, responses = pb.simulate_polim(_RESPONDENTS, _STATES, accuracy=0.75, seed=rng)
    story = "How often do 1,000 people in 30 states answer 10 items at their true level, of 4?"
    _begin("2. PoLIM (Stefanutti et al., 2020)", story, responses, folder, console)
    write_csv(states.rename_axis(None), folder.file("states.csv"))
    review = write_fit(pb.PoLIM(states).sample(responses, **run), folder, console)
    cells = responses.beside(review.item_probabilities)
    item, group, category = (cells.index.get_level_values(k) for k in range(3))
    correct = cells[(item == item[0]) & (group == "level " + category.astype(str))]
    console.say(f"\nProbability of answering {item[0]} at the true level, with its 95% interval:")
    console.table(correct.droplevel([0, 2])[["truth", "estimate", "lower", "upper"]])
    return review.run.interrupted


def _monotonicity(
    folder: Folder, rng: np.random.Generator, run: dict[str, Any], console: Console
) -> None:
    responses = pb.simulate_monotonicity("switched", n_items=7, n_categories=4, seed=rng)
    truth = (
        "The top two categories of item 'focal' were switched, and the other items are in order."
    )
    title = "3. Monotonicity (Tijmstra & Bolsinova, 2019)"
    _begin(title, f"Are the 4 categories of 8 items in order?\n{truth}", responses, folder, console)
    test = pb.monotonicity(responses, **run)
    write_test(test, folder, console, (f"These data are simulated. {truth}",))
    table = pd.DataFrame({"truth": "in order"}, test.verdicts.index)
    table.loc["focal", "truth"] = "switched"
    table["lowest ln BF"] = test.table.groupby("item")["ln_bf"].min()
    table["finding"] = np.where(test.verdicts["advice"] == "", "not flagged", "flagged")
    console.say("\nEvidence for monotonicity; below -3 is strong evidence against it:")
    console.table(table)
