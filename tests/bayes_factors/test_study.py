"""The study function, and (marked `study`) the runs behind the tables of docs/monotonicity.md."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.bayes_factors import score_groups
from polybayes.bayes_factors.manifest import rest_score_tables
from polybayes.bayes_factors.simulation import focal_item, gpcm

ROUGH = {"chains": 2, "draws": 100, "precision": 0.5}
TEN_ITEMS = {"n_categories": 5, "slope": 1.5, "n_items": 9, "n_respondents": 1000}


def study_table(**design):
    return pb.monotonicity_study(**design).table.reset_index()


def bayes(table):
    return table[table.level != "H"]


def test_gpcm_follows_equation_32():
    answers = gpcm(np.full(100_000, 0.5), 1.5, np.array([-1.0, 1.0]), np.random.default_rng(1))
    odds = np.exp([0, 2.25, 1.5])
    np.testing.assert_allclose(np.bincount(answers) / 1e5, odds / odds.sum(), atol=0.005)


@pytest.mark.parametrize(
    ("kind", "expected"), [("monotone", [0, 4]), ("switched", [0, 3]), ("unfolding", [0, 0])]
)
def test_focal_items_at_the_extremes(kind, expected):
    answers = focal_item(kind, np.array([-50.0, 50.0]), 5, 0.0, np.random.default_rng(1))
    assert answers.tolist() == expected


def test_merging_spares_skewed_items_and_keeps_power():
    design = TEN_ITEMS | {"method": "exact", "replications": 20, "seed": 1, "n_jobs": 1}
    papers = study_table(focal="monotone", shift=1.5, min_group=0, **design)
    merged = study_table(focal="monotone", shift=[1.5, -1.5], **design)
    switched = study_table(focal="switched", **design)
    adjacent = "level == 'category' and form == 'adjacent'"
    assert papers.query(adjacent).violated.item() >= 0.9
    assert bayes(merged).violated.max() <= 0.05
    assert switched.query(adjacent).violated.item() == 1


def test_rare_outcomes_on_a_long_test_are_not_flagged():
    design = TEN_ITEMS | {"n_items": 59, "shift": 2.5, "replications": 20, "n_jobs": 1}
    table = study_table(focal="monotone", method="exact", seed=1, **design)
    assert bayes(table).violated.max() <= 0.05


@pytest.mark.slow
def test_a_seed_fixes_the_study_on_any_number_of_workers():
    design = {"n_categories": 3, "slope": 0.75, "n_items": 3, "n_respondents": 100, **ROUGH}
    one, two = (study_table(replications=4, seed=1, n_jobs=n, **design) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    assert len(one) == 3 * 7
    assert set(one.replications) == {4}


@pytest.mark.parametrize(
    "bad", [{"focal": "flat"}, {"n_categories": 1}, {"slope": "low"}, {"n_items": []}]
)
def test_bad_designs(bad):
    with pytest.raises(pb.InputError, match="must be|at least one"):
        pb.monotonicity_study(**bad)


@pytest.fixture
def run(tmp_path_factory):
    """Run a study, and leave its table in pytest's temporary folder (see --basetemp)."""

    def study(name, **design):
        table = study_table(n_jobs=1, **design)
        table.to_csv(tmp_path_factory.getbasetemp() / f"{name}.csv", index=False)
        return table

    return study


@pytest.mark.study
def test_the_papers_study_by_exact_values(run):
    table = run("paper_exact", method="exact", min_group=0, seed=1)
    monotone, unfolding, switched = (
        table[table.focal == kind] for kind in ("monotone", "unfolding", "switched")
    )
    assert monotone.query("n_categories == 3").violated.max() <= 0.01
    assert monotone.query("n_respondents >= 500").violated.max() <= 0.05
    assert monotone.query("n_respondents == 200 and n_items == 20").violated.max() > 0.1
    support = monotone.query("level == 'category'").groupby("form").supported.mean()
    assert support.cumulative > support.continuation > support.adjacent
    assert monotone.query("level == 'H' and n_categories == 3 and slope < 1").supported.max() < 0.46
    assert unfolding.query("n_categories == 5").violated.min() > 0.9
    assert unfolding.query("level == 'H'").violated.min() > 0.95
    five = switched.query("n_categories == 5")
    assert five.query("form == 'cumulative'").violated.max() <= 0.05
    assert five.query("level == 'H'").supported.min() > 0.95
    assert switched.query("level == 'H' and n_categories == 3").supported.max() == 0
    power = five.query("form == 'continuation'").groupby("level").violated.mean()
    assert power["category"] > power["item"] + 0.5


@pytest.mark.study
def test_the_papers_study_at_item_level(run):
    table = run("paper_sampled", min_group=0, replications=20, seed=2, **ROUGH)
    table = table[table.level == "item"]
    assert table.query("focal == 'monotone'").supported.min() >= 0.83
    assert table.query("focal == 'unfolding' and n_categories == 5").violated.mean() > 0.9
    assert table.query("focal == 'switched' and n_categories == 5").supported.mean() > 0.5


@pytest.mark.study
def test_defaults_over_the_papers_design(run):
    table = bayes(run("default_exact", method="exact", seed=1))
    assert table.query("focal == 'monotone'").violated.max() <= 0.05
    switched = table.query("focal == 'switched' and level == 'category' and form == 'adjacent'")
    assert switched.violated.min() >= 0.8


@pytest.mark.study
@pytest.mark.parametrize(
    ("name", "design"),
    [
        ("skewed", TEN_ITEMS | {"shift": [0, 1, 1.5, -1.5]}),
        ("long", TEN_ITEMS | {"n_items": 20, "n_respondents": 200, "shift": [0, 1.5]}),
    ],
)
def test_defaults_spare_monotone_items_at_both_levels(run, name, design):
    design = design | {"focal": "monotone", "seed": 3}
    assert bayes(run(f"{name}_default", **design, **ROUGH)).violated.max() <= 0.05
    assert bayes(run(f"{name}_paper", **design, method="exact", min_group=0)).violated.max() > 0.9


@pytest.mark.study
def test_defaults_keep_power_at_both_levels(run):
    design = TEN_ITEMS | ROUGH | {"focal": "switched", "seed": 4}
    merged, papers = run("switched_default", **design), run("switched_paper", **design, min_group=0)
    assert (merged.violated >= papers.violated - 0.05).all()
    assert merged.violated.max() == 1


@pytest.mark.study
def test_item_level_groups_need_their_denominators(tmp_path_factory):
    """Sets the default partition against ones that count a group's people in all."""
    rng, rows = np.random.default_rng(5), []
    for focal, n, items, shift in [
        ("monotone", 200, 20, 1.5),
        ("monotone", 1000, 20, 2.0),
        ("switched", 1000, 9, 0.0),
    ]:
        for _ in range(100):
            responses = pb.simulate_monotonicity(
                focal, n_respondents=n, n_items=items, shift=shift, seed=rng
            )
            (table, *_) = rest_score_tables(responses, np.ones(items + 1, bool), "")
            counts = table.counts[score_groups.tested_ranks(table.counts, 10)]
            people = counts.sum(axis=0, keepdims=True)
            for rule, starts in {
                "10 people": score_groups.merge_scores(people, 10),
                "50 people": score_groups.merge_scores(people, 50),
                "denominators": score_groups.item_partition(counts, "continuation", 10),
            }.items():
                merged = np.add.reduceat(counts, starts, axis=1)
                test = pb.monotonicity_from_counts(merged, min_group=0, method="exact")
                verdict = test.table.verdict[test.table.category.isna()].item()
                rows.append((focal, n, rule, verdict == "violated"))
    flagged = pd.DataFrame(rows, columns=["focal", "n", "rule", "flagged"]).pivot_table(
        "flagged", ["focal", "n"], "rule"
    )
    flagged.to_csv(tmp_path_factory.getbasetemp() / "partitions.csv")
    assert flagged.loc["monotone", "denominators"].max() <= 0.05
    assert flagged.loc["monotone"].drop(columns="denominators").max().min() > 0.05
    assert flagged.loc["switched"].idxmax(axis=1).item() == "denominators"


@pytest.mark.study
@pytest.mark.parametrize("name", ["responses_1000.csv", "responses.csv"])
def test_stated_errors_cover_the_exact_values(data, name):
    path = data / "feminism" / name
    exact = pb.monotonicity(path, method="exact").table
    runs = pd.concat([pb.monotonicity(path, seed=seed).table for seed in range(12)])
    both = runs.merge(exact, on=["item", "form", "category"], suffixes=("", "_exact"))
    assert 0.93 < ((both.ln_bf - both.ln_bf_exact).abs() < 2 * both.mcse).mean() < 0.975
