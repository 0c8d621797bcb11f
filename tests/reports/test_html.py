import base64
import html
import re
import warnings
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest

import polybayes as pb
from polybayes.reports.page import Picture, Table


def words(path):
    return html.unescape(
        re.sub(r"<style>.*?</style>|<[^>]+>", " ", path.read_text("utf-8"), flags=re.S)
    )


def labels(path):
    """The text in all the figures, which must be well-formed."""
    images = re.findall(r"base64,([^\"]+)", path.read_text("utf-8"))
    trees = (ElementTree.fromstring(base64.b64decode(image)) for image in images)
    return {node.text for tree in trees for node in tree.iterfind(".//{*}text")}


def sections(path):
    return re.findall(r'<section id="(\w+)"', path.read_text("utf-8"))


def test_a_posterior_has_every_section_with_the_verdict_first(posterior, tmp_path):
    path = posterior.report(tmp_path / "new" / "report.html")
    assert " ".join(sections(path)) == (
        "verdict truth data model convergence items classes fit prior loo "
        "certainty methods versions"
    )
    text = words(path)
    assert "These data are simulated." in text
    assert re.search(r"Seed\s+2\s", text)
    assert f"polybayes {pb.__version__}" in text
    assert f"{-posterior.loo().elpd:,.1f}" in text


@pytest.mark.parametrize("kind", ["fit", "test"])
def test_names_stay_text_and_respondents_stay_out(pages, awkward, kind):
    source, text, drawn = pages[kind].read_text("utf-8"), words(pages[kind]), labels(pages[kind])
    assert not re.search("<script|<b>often|<i>", source)
    for item in awkward[1].items:
        assert item in text
    assert set(awkward[1].items[:8]) <= drawn
    assert "secret" not in source + "".join(drawn)
    links = re.findall(r'(?:src|srcset|href)="([^"]*)"', source)
    assert all(link.startswith("data:") or link[1:] in sections(pages[kind]) for link in links)


def test_a_name_keeps_its_backticks_in_a_sentence(pages):
    assert re.search(r"needs? attention: [^.]*'`b` & 'c''", words(pages["test"]))


@pytest.mark.parametrize("name", ["posterior", "estimate"])
def test_every_figure_has_a_caption_and_its_call_works(name, request):
    result = request.getfixturevalue(name)
    blocks = [block for section in result._review().page().sections for block in section.blocks]
    pictures = [block for block in blocks if isinstance(block, Picture)]
    assert len(pictures) >= 10
    for picture in pictures:
        assert len(picture.caption) > 40
        assert eval(picture.call, {"result": result}).axes


@pytest.mark.parametrize("name", ["posterior", "estimate"])
def test_a_fit_saved_without_data_says_what_is_unchecked(name, request, tmp_path):
    saved = request.getfixturevalue(name).save(tmp_path / "fit.nc", include_data=False)
    path = pb.load(saved).report(tmp_path / "report.html")
    assert "Not checked, for lack of the data" in words(path)
    assert "can be trusted" not in words(path)
    assert {"items", "classes"} <= set(sections(path))
    assert not {"fit", "loo"} & set(sections(path))


def test_draws_from_the_users_own_model(posterior, tmp_path):
    own = posterior.model.posterior(posterior.idata, posterior.responses)
    text = words(own.report(tmp_path / "report.html"))
    assert "those of your PyMC model" in text
    assert "prior" in sections(tmp_path / "report.html")
    idata = posterior.idata.copy()
    idata["posterior"]["theirs"] = idata["posterior"]["concentration"]
    own = posterior.model.posterior(idata, posterior.responses)
    assert "compute_log_prior" in words(own.report(tmp_path / "other.html"))


def test_a_sampled_test_shows_its_chains(tmp_path):
    test = pb.monotonicity_from_counts([[30, 20, 10], [10, 20, 30]], item="x", seed=1)
    text = words(test.report(tmp_path / "report.html"))
    assert "No item has categories out of order." in text
    assert "The worst chains" in text


def test_a_report_is_not_replaced_unasked_nor_left_half_written(tmp_path, monkeypatch):
    test = pb.monotonicity_from_counts([[30, 10], [10, 30]], method="exact")
    path = tmp_path / "report.html"
    path.write_text("mine")
    with pytest.raises(pb.InputError, match="already exists"):
        test.report(path)
    with monkeypatch.context() as patch:
        patch.setattr("polybayes.reports.page.Page.render", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            test.report(path, overwrite=True)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("report.html", "mine")]
    with matplotlib.rc_context({"text.color": "#abcdef", "text.usetex": True}):
        assert test.report(path, overwrite=True) == path
        assert matplotlib.rcParams["text.usetex"]
    assert "Manifest score" in labels(path)


@pytest.mark.slow
def test_sixty_items_are_all_drawn_and_a_thousand_states_are_summarised(tmp_path):
    states, responses = pb.simulate_polim(300, 1000, 60, 2, seed=1)
    fit = pb.PoLIM(states).fit(responses, starts=1, seed=1)
    path = fit.report(tmp_path / "report.html")
    drawn = labels(path)
    assert set(states.columns) <= drawn
    assert sum(label.startswith("state ") for label in drawn) == 16
    assert "All 1,000 states" in words(path)
    assert path.stat().st_size < 2e6


@pytest.mark.parametrize("name", ["pisa2000", "anxiety10", "feminism"])
@pytest.mark.slow
def test_real_reports_are_small(name, data, tmp_path):
    folder, short = data / name, {"draws": 400, "sweeps": 1, "effort": 0.01, "seed": 1, "n_jobs": 1}
    with warnings.catch_warnings(action="ignore", category=pb.FitWarning):
        if name == "feminism":
            result = pb.monotonicity(folder / "responses_1000.csv", method="exact")
        elif name == "pisa2000":
            result = pb.GPDM(folder / "q_matrix.csv").sample(folder / "responses.csv", **short)
        else:
            result = pb.PoLIM(folder / "states.csv").sample(folder / "responses.csv", **short)
    path = result.report(tmp_path / "report.html")
    assert path.stat().st_size < 5e6
    expected = {"pisa2000": "R088Q03", "anxiety10": "at.ease", "feminism": "Q55"}[name]
    assert expected in labels(path)


def test_a_table_drops_blank_columns_and_counts_what_it_leaves_out():
    frame = pd.DataFrame({"p": [-0.0001, -0.5, 1.0], "n": [1000, 2, 3], "note": ""})
    table = Table.of("", frame.set_axis(pd.Index([2024, 7, 8], name="item")), most=2)
    assert table.header == ["item", "p", "n"]
    assert table.rows == [["2024", "0.000", "1,000"], ["7", "−0.500", "2"]]
    assert table.total == 3
