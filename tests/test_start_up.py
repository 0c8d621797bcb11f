import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import polybayes

HEAVY = "print(sorted({'pymc', 'arviz', 'matplotlib', 'numba', 'pandas'} & set(sys.modules)))"


def run(code, **environment):
    command = [sys.executable, "-c", f"import sys\n{code}"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_heavy_libraries_load_on_first_use():
    assert run(f"import polybayes\n{HEAVY}") == "[]"
    assert run(f"from polybayes import GPDM, PoLIM\n{HEAVY}") == "['numba', 'pandas']"


def test_every_public_name_resolves():
    assert all(getattr(polybayes, name).__doc__ for name in polybayes.__all__)


def small_package(folder, statement="from polybayes.inner import one"):
    """The package's compiler with two kernels, one of which calls the other."""
    package = folder / "polybayes"
    package.mkdir()
    shutil.copy(Path(polybayes.__file__).with_name("compiled.py"), package)
    (package / "__init__.py").touch()
    head = "from polybayes.compiled import kernel\n"
    (package / "inner.py").write_text(f"{head}@kernel\ndef one():\n    return 1\n")
    (package / "relay.py").write_text("from . import inner, relay\none = inner.one\n")
    (package / "outer.py").write_text(
        f"{head}{statement}\n@kernel\ndef two():\n    return 2 * one()\n"
    )
    return package


CALL = "from polybayes.outer import two\nprint(two(), sum(two.stats.cache_hits.values()))"


@pytest.mark.slow
@pytest.mark.parametrize(
    "statement",
    [
        "from polybayes.inner import one",
        "from .inner import one",
        "from polybayes import inner\none = inner.one",
        "import polybayes.inner as inner\none = inner.one",
        "if True:\n    from polybayes.relay import one",
    ],
)
def test_kernels_are_cached_but_never_stale(tmp_path, statement):
    inner = small_package(tmp_path, statement) / "inner.py"
    places = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert [run(CALL, **places), run(CALL, **places)] == ["2 0", "2 1"]
    inner.write_text(inner.read_text().replace("return 1", "return 50"))
    assert run(CALL, **places) == "100 0"


def test_it_runs_where_no_folder_is_writable(tmp_path):
    # A file in a folder's place stops even the superuser.
    blocked = small_package(tmp_path) / "__pycache__"
    blocked.touch()
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], str(blocked))
    assert [run(CALL, PYTHONPATH=str(tmp_path), **places) for _ in range(2)] == ["2 0", "2 0"]
