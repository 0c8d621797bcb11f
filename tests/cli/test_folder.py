import errno
from itertools import count
from pathlib import Path

import pytest

import polybayes as pb
from polybayes.cli.folder import Folder
from polybayes.inference.trace import Trace

DATA = "answers.csv --id who --missing -9 --reverse calm --seed 1"
EM = f"gpdm {DATA} --q-matrix q.csv --method em"
pytestmark = pytest.mark.usefixtures("survey", "undrawn")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def test_a_folder_that_will_not_do_is_found_before_the_fit(run, monkeypatch):
    monkeypatch.setattr(pb.GPDM, "fit", raising(AssertionError("the fit started")))
    Path("out").mkdir()
    Path("out/prevalence.csv").write_text("mine")
    assert (
        "already holds 'prevalence.csv'; choose another --out, or use --overwrite"
        in run(f"{EM} --out out").err
    )
    assert contents("out") == {"prevalence.csv": b"mine"}
    assert "is a file" in run(f"{EM} --out q.csv").err
    assert "Cannot write in the folder" in run(f"{EM} --out q.csv/below").err
    # Permissions do not bind root, so the refusal is staged.
    monkeypatch.setattr(
        "tempfile.TemporaryFile", raising(OSError(errno.EACCES, "Permission denied"))
    )
    done = run(f"{EM} --out locked")
    assert (done.status, done.err) == (
        1,
        "Error: Cannot write in the folder 'locked': Permission denied.\n",
    )


def test_an_input_is_never_replaced(run):
    Path("answers.csv").rename("states.csv")
    before = contents(".")
    assert "replace the input 'states.csv'" in run("polim states.csv --out . --overwrite").err
    assert contents(".") == before


def test_overwrite_leaves_no_stale_table_and_nothing_of_the_users_is_lost(run):
    run(f"{EM} --out .")
    Path("accuracy.csv").write_text("edited")
    assert run(f"monotonicity {DATA} --method exact --out . --overwrite").status == 0
    assert {path.stem for path in Path().glob("*.csv")} == {
        *("answers", "q", "states", "accuracy"),
        *("bayes_factors", "verdicts", "scalability"),
    }


def test_a_failed_run_keeps_the_earlier_results(run, monkeypatch):
    run(f"{EM} --out out")
    before = contents("out")
    assert run(f"{EM} --out out --overwrite --reverse nothing").status == 1
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr("xarray.DataTree.to_netcdf", raising(full))
    assert run(f"{EM} --out out --overwrite").err == "Error: No space left on device.\n"
    assert contents("out") == before


@pytest.mark.parametrize(
    ("error", "status"), [(RuntimeError("no\nink"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_failing_report_loses_no_result(run, monkeypatch, error, status):
    with monkeypatch.context() as patch:
        patch.setattr("polybayes.results.review.review.Review.page", raising(error))
        done = run(f"{EM} --out out")
    assert done.status == status
    assert done.err.endswith(f"the result is safe in '{Path('out/fit.nc')}'.\n")
    assert done.err.count("\n") == 1
    assert "classification.csv" in contents("out")
    assert run("report out --out out").status == 0
    assert b"What to do next" in contents("out")["report.html"]


def test_ctrl_c_keeps_what_was_drawn(run, monkeypatch):
    append, calls = Trace.append, count()

    def interrupted(*arguments):
        if next(calls) == 260:
            raise KeyboardInterrupt
        return append(*arguments)

    monkeypatch.setattr(Trace, "append", interrupted)
    done = run(f"gpdm {DATA} --q-matrix q.csv --draws 100 --n-jobs 1 --out out")
    assert done.status == 130
    assert "interrupted" in done.err
    assert len(pb.load("out/fit.nc").parameter_draws()[0]) >= 150
    assert "report.html" in contents("out")


def test_only_checked_names_are_written():
    with Folder("out", ["a.csv"], False) as folder, pytest.raises(KeyError):
        folder.file("b.csv")
