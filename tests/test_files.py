"""Full disks, kills, damage and two commands at once lose nothing and end in a sentence."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import polybayes as pb
from polybayes.cli import main
from polybayes.cli.folder import Folder

SAVED = Path(__file__).parent / "saved"
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits and signals")


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


@posix
def test_a_full_disk_is_an_error_that_leaves_the_earlier_file(tmp_path):
    (tmp_path / "fit.nc").write_text("earlier")
    code = """
import resource, sys, polybayes as pb
test = pb.load(sys.argv[1])
size = test.save(sys.argv[2] + ".whole").stat().st_size
for limit in (100, size // 2, size - 5):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        test.save(sys.argv[2], overwrite=True)
    except OSError as error:
        print(error.strerror)
"""
    done = python(code, SAVED / "format1_monotonicity.nc", tmp_path / "fit.nc")
    assert (done.returncode, done.stdout) == (0, "File too large\n" * 3), done.stderr
    assert sorted(os.listdir(tmp_path)) == ["fit.nc", "fit.nc.whole"]
    assert (tmp_path / "fit.nc").read_text() == "earlier"


@posix
def test_a_killed_write_hides_nothing_and_the_next_clears_up(tmp_path):
    path = tmp_path / "fit[1].nc"
    path.write_text("earlier")
    code = """
import os, pathlib, sys, polybayes.files
with polybayes.files.atomic(pathlib.Path(sys.argv[1])) as file:
    os.kill(os.getpid(), 9)
"""
    assert python(code, path).returncode == -9
    assert path.read_text() == "earlier"
    assert all(left.is_file() and left.name.startswith(path.name) for left in tmp_path.iterdir())
    pb.load(SAVED / "format1_monotonicity.nc").save(path, overwrite=True)
    assert os.listdir(tmp_path) == [path.name]


def test_damage_anywhere_in_a_file_is_found(tmp_path):
    path = pb.load(SAVED / "format1_estimate.nc").save(tmp_path / "fit.nc")
    whole = path.read_bytes()
    for place in np.linspace(0, len(whole) - 21, 60).astype(int):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(pb.InputError, match="damaged"):
            pb.load(path)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("estimate", "polybayes/item_probs"),
        ("estimate", "polybayes/record"),
        ("posterior", "posterior"),
        ("monotonicity", "evidence"),
    ],
)
def test_an_older_file_that_lacks_a_part_is_called_damaged(name, part, tmp_path):
    path = shutil.copy(SAVED / f"format1_{name}.nc", tmp_path)
    with h5py.File(path, "r+") as file:
        del file[part]
    with pytest.raises(pb.InputError, match="damaged"):
        pb.load(path)


@pytest.mark.slow
def test_a_folder_serves_one_command_at_a_time(tmp_path):
    out = tmp_path / "out"
    command = ["report", str(SAVED / "format1_monotonicity.nc"), "--out", str(out), "--overwrite"]
    with Folder(out, ["other.csv"], overwrite=False):
        done = python("import sys, polybayes.cli; sys.exit(polybayes.cli.main())", *command)
        assert done.returncode == 1
        assert "Another command is writing" in done.stderr
        assert not (out / "report.html").exists()
    assert not out.exists()
    assert main(command) == 0
    assert os.listdir(out) == ["report.html"]
