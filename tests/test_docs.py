"""The examples of the README and the manual, run page by page as a reader would."""

import re
from pathlib import Path

import pytest

import polybayes

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in p.read_text()
]


QUICK = ("README.md", "checks.md", "data.md", "maximum-likelihood.md", "reference.md", "saving.md")


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, id=p.name, marks=() if p.name in QUICK else pytest.mark.slow) for p in PAGES],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in EXAMPLE.findall(page.read_text()):
        exec(compile(example, page.name, "exec"), names)
    assert names["pb"] is polybayes
