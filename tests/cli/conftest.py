from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from polybayes.cli import main
from polybayes.reports.page import Picture

ITEMS = ["calm", "=sum", "[red]a[/red]", "$x_1$", "tense"]


@pytest.fixture
def survey(tmp_path, monkeypatch):
    """Work in a folder with answers.csv (1-3, 'calm' reversed, -9 missing), q.csv and states.csv.

    Returns the answers after reversal.
    """
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    level = rng.integers(1, 4, (300, 1))
    answers = np.where(rng.random((300, 5)) < 0.75, level, rng.integers(1, 4, (300, 5)))
    ids = pd.Index(["=cmd()", *(f"p{n}" for n in range(299))], name="who")
    coded = pd.DataFrame(answers, ids, ITEMS).astype("Int64")
    coded.iloc[1:9, 0] = pd.NA
    coded.assign(calm=4 - coded["calm"]).fillna(-9).to_csv("answers.csv")
    pd.DataFrame({"@skill": 1}, pd.Index(ITEMS, name="item")).to_csv("q.csv")
    pd.DataFrame([[1] * 5, [2] * 5, [3] * 5], columns=ITEMS).to_csv("states.csv", index=False)
    return coded


@pytest.fixture
def run(capsys):
    """Run a command line in this process."""

    def run(line, *more):
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def undrawn(monkeypatch):
    """Leave the figures out of reports, since drawing them takes most of a small run's time."""
    monkeypatch.setattr(Picture, "of", lambda *_, **__: "")
