"""The options that settle the reader's questions, as its messages spell them."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.cli.arguments import parse
from polybayes.cli.console import Console
from polybayes.cli.reading import read, read_model, read_new

ROWS = "".join(f"p{i},{i % 2},{i // 2 % 2},{i // 4 % 2}\n" for i in range(16))
RANKS = [[i % 2, i // 2 % 2, i // 4 % 2] for i in range(16)]
CLEAN = "id,a,b,c\n" + ROWS


def arguments(line):
    args, options = parse(f"{line} --out out".split())
    return args, Console(options)


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (CLEAN + "Moyenne,0.47,0.5,0.53\n", "--skip-rows 17"),
        (CLEAN + "p3,0,0,0\n", "--repeats first"),
        (ROWS, "--no-header"),
        (
            CLEAN.replace(",0", ",70").replace(",1", ",10").replace("p1,10", "p1,11"),
            "--categories 70+79,10+11,20",
        ),
    ],
)
def test_the_proposed_option_settles_it(run, tmp_path, monkeypatch, text, option):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(text)
    assert option in run("monotonicity a.csv --out out").err
    responses = read(*arguments(f"monotonicity a.csv {option}"))
    assert responses.ranks.tolist() == RANKS
    own = "" if "categories" in option else option
    assert (
        read_new(arguments(f"score fit.nc a.csv {own}")[0], responses.coding).ranks.tolist()
        == RANKS
    )


def test_a_q_matrix_without_a_header(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame([[1, 0], [0, 1], [1, 1]]).to_csv("q.csv", header=False, index=False)
    assert "--no-model-header" in run("gpdm a.csv --q-matrix q.csv --out out").err
    for option in ("--no-model-header", "--no-header"):
        args, _ = arguments(f"gpdm a.csv --q-matrix q.csv {option}")
        q_matrix = read_model(pb.read_q_matrix, "q.csv", args)
        np.testing.assert_array_equal(q_matrix, [[1, 0], [0, 1], [1, 1]])
