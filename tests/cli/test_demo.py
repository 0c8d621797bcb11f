import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polybayes as pb


@pytest.mark.slow
def test_the_demo_recovers_the_truth_and_runs_again_without_touching_anything(
    tmp_path, monkeypatch, run, undrawn
):
    monkeypatch.chdir(tmp_path)
    done = run("demo --seed 1 --n-jobs 1")
    assert (done.status, done.err) == (0, "")
    assert "simulated" in done.out.splitlines()[0]
    rows = re.findall(r"^  (?:A|level )\d +([\d. ]+)$", done.out, re.M)
    truth, estimate, lower, upper = np.array([row.split() for row in rows], float).T
    assert len(truth) == 9
    assert (np.abs(estimate - truth) < upper - lower).all()
    assert re.search(r"focal +switched +-\d+\.\d+ +flagged", done.out)
    assert done.out.count("can be trusted") == 2
    for kind in ("gpdm", "polim", "monotonicity"):
        assert "data are simulated" in Path("polybayes-demo", kind, "report.html").read_text(
            "utf-8"
        )
    # Its files are inputs that the commands take.
    line = "polim polybayes-demo/polim/responses.csv --states polybayes-demo/polim/states.csv"
    assert run(f"{line} --method em --starts 1 --out own").status == 0
    assert len(pd.read_csv("own/classification.csv")["id"]) == 1000

    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    monkeypatch.setattr(pb.GPDM, "sample", pb.GPDM.fit)  # only the folders matter this time
    monkeypatch.setattr(pb.PoLIM, "sample", pb.PoLIM.fit)
    again = run("demo --seed 2")
    assert again.status == 0
    assert Path(again.out.split()[-1]) == Path("polybayes-demo/run-2/monotonicity/report.html")
    assert Path(again.out.split()[-1]).exists()
    assert all(path.read_bytes() == content for path, content in before.items())
