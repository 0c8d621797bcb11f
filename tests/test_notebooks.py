"""The course under notebooks/: stored with clean outputs, and still running."""

import json
import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
LOCAL_PATH = re.compile(r"/(tmp|home|Users|work|var)/|site-packages|\b[A-Z]:\\")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def outputs_of(notebook):
    return [output for cell in code_cells(notebook) for output in cell["outputs"]]


def debris(notebook):
    """Errors, warnings, progress bars and local paths among the outputs."""
    found = []
    for output in outputs_of(notebook):
        data = output.get("data", {})
        text = "".join(output.get("text") or data.get("text/plain") or output.get("traceback", ""))
        if (
            output["output_type"] == "error"
            or output.get("name") == "stderr"
            or any("widget" in kind for kind in data)
            or not text.strip()  # what a progress bar leaves behind
            or re.search(r"\w+Warning: ", text)
            or LOCAL_PATH.search(text)
        ):
            found.append(text)
    return found


def test_the_readme_lists_the_whole_course_in_order():
    listed = re.findall(r"\]\((\S+\.ipynb)\)", (FOLDER / "README.md").read_text("utf-8"))
    assert listed == [path.name for path in NOTEBOOKS]
    assert len(listed) == 8


@each_notebook
def test_notebook_is_stored_executed_in_order_and_clean(path):
    notebook = json.loads(path.read_text("utf-8"))
    counts = [cell["execution_count"] for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert debris(notebook) == []
    assert any("image/png" in output.get("data", {}) for output in outputs_of(notebook))
    assert path.stat().st_size < 600_000


@pytest.mark.slow
@each_notebook
def test_notebook_runs(path):
    import nbclient
    import nbformat

    notebook, before = nbformat.read(path, as_version=4), set(FOLDER.iterdir())
    nbclient.execute(notebook, cwd=str(FOLDER), timeout=600, coalesce_streams=True)
    assert debris(notebook) == []
    assert set(FOLDER.iterdir()) == before
