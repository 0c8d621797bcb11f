import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.variants import Q_MATRIX, model_of, simulate

DATA = "answers.csv --id who --missing -9 --reverse calm --seed 1"
EM = f"gpdm {DATA} --q-matrix q.csv --method em"
pytestmark = pytest.mark.usefixtures("undrawn")


def names(folder):
    return {path.name for path in Path(folder).glob("[!.]*")}


def test_gpdm_gives_pythons_result_and_keeps_users_text(survey, run):
    done = run(f"{EM} --out out")
    assert (done.status, done.err) == (0, "")
    assert "300 respondents, 5 items" in done.out
    assert str(Path("out/report.html")) in done.out
    expected = pb.GPDM("q.csv").fit(survey, seed=1)
    assert f"log-likelihood {expected.loglik:.2f}" in done.out
    assert pb.load("out/fit.nc").loglik == pytest.approx(expected.loglik)
    table = pd.read_csv("out/item_probabilities.csv")
    np.testing.assert_allclose(table["estimate"], expected.item_probabilities()["estimate"])
    assert list(table["item"].unique()) == ["calm", "'=sum", "[red]a[/red]", "$x_1$", "tense"]
    people = pd.read_csv("out/classification.csv")
    assert list(people["who"]) == ["'=cmd()", *survey.index[1:]]
    np.testing.assert_allclose(people["'@skill"], expected.classify()["@skill"])


def test_score_codes_raw_answers_as_the_fit_did(survey, run):
    run(f"{EM} --out out")
    new = pd.read_csv("answers.csv").head(5).iloc[:, ::-1]
    new.to_csv("new.csv", index=False)
    new.rename(columns={"who": "Nr é"}).to_csv("other.csv", index=False, encoding="cp1252")
    assert run("score out/fit.nc new.csv --out out").status == 0
    fitted = pd.read_csv("out/classification.csv").head(5)
    pd.testing.assert_frame_equal(pd.read_csv("out/scores.csv"), fitted)
    assert run("score out other.csv --encoding cp1252 --out b --id", "Nr é").status == 0
    pd.testing.assert_frame_equal(
        pd.read_csv("b/scores.csv"), fitted.rename(columns={"who": "Nr é"})
    )

    new.assign(tense=7).to_csv("new.csv", index=False)
    done = run("score out new.csv --out c")
    assert done.status == 1
    assert "'tense'" in done.err
    assert "never saw" in done.err
    Path("cut.nc").write_bytes(Path("out/fit.nc").read_bytes()[:3000])
    assert "truncated" in run("score cut.nc new.csv --out c").err


@pytest.mark.slow
def test_a_posterior_warns_in_plain_words_with_options_for_arguments(survey, run):
    done = run(
        f"polim {DATA} --states states.csv --monotone --draws 30 --chains 2 --n-jobs 1 --out o"
    )
    assert done.status == 0
    # A first run compiles, which takes long enough for lines of progress.
    (warning,) = (line for line in done.err.splitlines() if not line[0].isdigit())
    assert warning.startswith("Warning: Not converged (2 chains of 30 draws)")
    assert "--effort 4" in done.err
    assert "<code>--effort</code> 4" in Path("o/report.html").read_text("utf-8")
    assert pb.load("o/fit.nc").model.monotone
    assert "diagnostics.csv" in names("o")
    assert list(pd.read_csv("o/class_probabilities.csv")["state"]) == list(
        pb.PoLIM("states.csv").spec.classes
    )


@pytest.mark.slow
def test_a_terminal_gets_a_status_line_that_is_replaced(survey, run, monkeypatch):
    monkeypatch.setattr("polybayes.progress._PATIENCE", 0)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    done = run(f"gpdm {DATA} --q-matrix q.csv --draws 20 --n-jobs 1 --out o")
    assert done.status == 0
    assert "s: Warming up" in done.err
    assert "80 draws" in done.err
    assert "\x1b[2K" in done.err


def test_polim_extracts_fits_the_holdout_and_classifies_everyone(survey, run):
    done = run(f"polim {DATA} --method em --sizes 3,6 --splits 3 --holdout 100 --out out")
    assert done.status == 0
    first = pb.load("out/fit.nc")
    assert first.n_respondents == 100
    people, states = pd.read_csv("out/classification.csv"), pd.read_csv("out/states.csv")
    assert len(people) == 300
    assert set(people["state"]) <= set(states["state"])
    assert '<section id="extraction">' in Path("out/report.html").read_text("utf-8")
    # Its states.csv is an input again, guarded names and all, and survives --overwrite.
    again = f"polim {DATA} --states out/states.csv --method md --distance hamming --out out"
    assert run(f"{again} --overwrite").status == 0
    assert (
        pb.load("out/fit.nc").model.states.to_numpy().tolist()
        == first.model.states.to_numpy().tolist()
    )
    assert "states.csv" in names("out")
    assert "extraction.csv" not in names("out")


def test_monotonicity_by_scale_and_after_a_merge(survey, run):
    done = run(
        f"monotonicity {DATA} --method exact --min-group 5 --merge tense=2,3 --out out",
        *("--scale", "one=calm,$x_1$", "--scale", "two=tense", "[red]a[/red]", "--ignore", "=sum"),
    )
    assert (done.status, done.err) == (0, "")
    responses = pb.read_responses(survey).merge("tense", [2, 3])
    scales = {"one": ["calm", "$x_1$"], "two": ["tense", "[red]a[/red]"]}
    expected = pb.monotonicity(responses, scales=scales, method="exact", min_group=5)
    np.testing.assert_allclose(
        pd.read_csv("out/bayes_factors.csv")["ln_bf"], expected.table["ln_bf"]
    )
    h = pd.read_csv("out/scalability.csv").set_index(["scale", "item"]).loc["one", "H"]
    np.testing.assert_allclose(h, pb.scalability(responses, items=scales["one"])["H"])
    assert "classifies nobody" in run("score out answers.csv --out s").err


def test_a_forgotten_reversal_names_the_option(survey, run):
    done = run("monotonicity answers.csv --missing -9 --method exact --out out")
    assert "Warning: Item 'calm' runs against the score, and --reverse is" in done.err


def test_long_data_patterns_and_workbooks_give_the_wide_fit(survey, run):
    loglik = pb.GPDM("q.csv").fit(survey, seed=1).loglik
    survey.reset_index().melt("who", var_name="task", value_name="x").to_csv(
        "long.csv", index=False
    )
    survey.value_counts(dropna=False).rename("freq").to_csv("patterns.csv")
    words = survey.astype(object).replace({1: "low", 2: "so so", 3: "high"}).assign(teacher="Ms A")
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"a": [1], "b": [2]}).to_excel(book, sheet_name="first")
        words.rename(columns={"=sum": " =sum"}).reset_index(drop=True).to_excel(
            book, sheet_name="data"
        )
    common = "gpdm --q-matrix q.csv --method em --seed 1 --overwrite --out out"
    for options in (
        ["long.csv", "--id", "who", "--long", "task,x"],
        ["patterns.csv", "--count", "freq"],
        ["book.xlsx", "--sheet", "data", "--categories", "low,so so,high"],
    ):
        done = run(common, *options)
        assert pb.load("out/fit.nc").loglik == pytest.approx(loglik), done.err
        assert done.status == 0
    assert "leaves out 'teacher'" in done.err
    assert "--count" in run(common, "patterns.csv").err


def test_forms_and_a_hierarchy_reach_the_model(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    q_matrix, responses = pb.simulate_gpdm(300, 10, seed=1)
    q_matrix.to_csv("q.csv")
    responses.to_frame().to_csv("a.csv", index=False)
    options = "--form item6=dina item7=DINO --hierarchy A1 A2 A3 --hierarchy A4,A5 --starts 1"
    assert run(f"gpdm a.csv --q-matrix q.csv --method em --quiet --out o {options}").out == ""
    model = pb.load("o/fit.nc").model
    assert model.form == {"item6": "dina", "item7": "dino"}
    assert model.hierarchy == [("A1", "A2"), ("A2", "A3"), ("A4", "A5")]
    assert list(pd.read_csv("o/classification.csv")["row"]) == list(range(1, 301))


@pytest.mark.parametrize(
    ("line", "change", "culprit"),
    [
        (EM, ("q.csv", "tense,1", "tenes,1"), "'tenes', which the responses do not have"),
        (EM, ("q.csv", "tense,1", "tense,0"), "'tense'"),
        (f"polim {DATA} --states states.csv", ("states.csv", "3,3\n", "3,7\n"), "'tense'"),
        ("gpdm answers.csv --q-matrix q.csv", None, "--missing"),
        ("gpdm absent.csv --q-matrix q.csv", None, "'absent.csv' does not exist"),
        (f"{EM} --draws 10", None, "--draws goes with --method bayes only"),
        (f"{EM} --starts 0", None, "--starts must be"),
        (f"{EM} --form dinah", None, "--form must be one of"),
        (f"{EM} --n-jobs 0", None, "--n-jobs must be"),
        (f"polim {DATA} --states states.csv --splits 3", None, "--splits is for extracting"),
        (f"polim {DATA} --method md --monotone", None, "cannot be --monotone"),
        (f"monotonicity {DATA} --scale calm,tense", None, "--scale name=a,b"),
    ],
)
def test_bad_input_gets_one_sentence_and_leaves_nothing(survey, run, line, change, culprit):
    if change:
        Path(change[0]).write_text(Path(change[0]).read_text().replace(*change[1:]))
    done = run(f"{line} --out new/out")
    assert done.status == 1
    assert done.err.startswith("Error: ")
    assert culprit in done.err
    assert done.err.count("\n") == 1
    assert ". " not in done.err
    assert not Path("new").exists()


def test_help_imports_nothing_heavy_and_em_needs_no_sampler(survey):
    script = f"""
import sys, contextlib
from polybayes.cli import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert not {{"numpy", "pandas", "rich"}} & set(sys.modules)
assert main("{EM} --out out".split()) == 0
assert not {{"pymc", "pytensor", "arviz", "arviz_stats", "matplotlib.pyplot"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "image/svg+xml" in Path("out/report.html").read_text("utf-8")
    module = subprocess.run([sys.executable, "-m", "polybayes", "--version"], capture_output=True)
    assert module.stdout.split() == [b"polybayes", pb.__version__.encode()]


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "gpdm graded20/responses.csv --q-matrix graded20/q_matrix.csv --method em",
        "gpdm pisa2000/responses.csv --q-matrix pisa2000/q_matrix.csv --method em",
        "polim anxiety10/responses.csv --states anxiety10/states.csv --method em",
        "monotonicity feminism/responses_1000.csv --method exact",
    ],
)
def test_real_data_end_with_a_report(line, data, run, tmp_path, monkeypatch):
    monkeypatch.chdir(data)
    assert run(f"{line} --seed 1 --out", tmp_path).status == 0
    assert "What to do next" in (tmp_path / "report.html").read_text("utf-8")


def test_check_names_what_a_q_matrix_lacks(survey, run):
    Path("thin.csv").write_text("item,a,b\nx,1,0\ny,1,0\nz,1,1\nv,1,1\nw,1,1\n")
    done = run("check thin.csv --form DINA")
    assert done.status == 0
    assert "No sample can identify" in done.out
    assert "1 item of 'b' alone" in done.out


def test_forms_are_selected_and_items_combined(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated = simulate(model_of("dina"), 1500)
    simulated.to_frame().to_csv("answers.csv", index=False)
    Q_MATRIX.rename_axis("item").to_csv("q.csv")
    line = "gpdm answers.csv --q-matrix q.csv --method em --seed 1 --out out"
    assert run(f"{line} --select-forms --combine both=i2,i4").status == 0
    forms = pb.load("out/fit.nc").model.forms
    assert (forms["i6"], forms["i7"], "both" in forms, "i2" in forms) == (
        "dina",
        "dina",
        True,
        False,
    )
    assert run("score out answers.csv --out scored").status == 0
    fitted = pd.read_csv("out/classification.csv")
    pd.testing.assert_frame_equal(pd.read_csv("scored/scores.csv"), fitted)


@pytest.mark.parametrize(
    ("variant", "options"), [("saturated-steps", "--sequential"), ("saturated-levels", "--levels")]
)
def test_steps_and_levels_give_pythons_fit(variant, options, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = model_of(variant)
    simulate(model, 500).to_frame().to_csv("answers.csv", index=False)
    model.arguments()["q_matrix"].to_csv("q.csv")
    done = run(f"gpdm answers.csv --q-matrix q.csv --method em --seed 1 --out out {options}")
    assert done.status == 0
    assert pb.load("out/fit.nc").loglik == pytest.approx(model.fit("answers.csv", seed=1).loglik)
