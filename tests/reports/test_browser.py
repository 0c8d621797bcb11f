import html
import json
import os
import re
import shutil
import subprocess

import pytest

# A frame has the width asked for, where a headless window has a minimum.
MEASURE = """<script>onload = () => { document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, images = [...page.images];
    page.querySelectorAll("details").forEach(details => details.open = true);
    const scale = image => image.clientWidth / image.naturalWidth;
    return {
      overflow: page.documentElement.scrollWidth - frame.clientWidth,
      images: images.length,
      broken: images.filter(image => !image.naturalWidth).length,
      smallest: Math.min(...images.map(scale)),
      scripts: page.scripts.length,
      requests: frame.contentWindow.performance.getEntriesByType("resource").length,
      verdict: page.querySelector(".headline").getBoundingClientRect().bottom,
    };
  })); }</script>"""


@pytest.fixture
def chromium(tmp_path):
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    options = [
        "--headless",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    options += [f"--user-data-dir={tmp_path / 'profile'}"]
    options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)

    def run(option, page):
        command = [found, *options, option, page.as_uri()]
        return subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()

    return run


@pytest.mark.slow
def test_reports_fit_a_phone_and_a_desktop_and_print(chromium, pages, tmp_path):
    frames = "".join(
        f'<iframe width="{width}" height="700" srcdoc="{html.escape(source)}"></iframe>'
        for source in (path.read_text("utf-8") for path in pages.values())
        for width in (360, 1200)
    )
    (tmp_path / "frames.html").write_text(f'<meta charset="utf-8">{MEASURE}{frames}', "utf-8")
    dom = chromium("--dump-dom", tmp_path / "frames.html")
    measured = json.loads(re.search(r"<body>(.*)</body>", dom, re.S)[1])
    assert len(measured) == 4
    for page in measured:
        assert page["overflow"] <= 0
        assert page["images"] >= 10
        assert (page["broken"], page["scripts"], page["requests"]) == (0, 0, 0)
        assert page["smallest"] > 0.6
        assert page["verdict"] < 400

    chromium(f"--print-to-pdf={tmp_path / 'report.pdf'}", pages["fit"])
    assert 4 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 12
