"""Timing cases for scale analysis: name -> (setup, target in seconds or None)."""

import tempfile
from pathlib import Path

import polybayes as pb
from polybayes.cli import main
from tests.bayes_factors.questionnaires import questionnaire

KINDS = ["sound"] * 7 + ["reversed", "switched", "noise"]


def simulated(n_scales, seed):
    """100,000 people and 100 five-point items, three in ten of them faulty."""
    kinds = KINDS * (10 // n_scales)
    parts = [questionnaire(kinds, 100_000, seed=seed + k) for k in range(n_scales)]
    return parts[0].join([part.add_prefix(f"s{k}_") for k, part in enumerate(parts[1:])])


def command(path, *options):
    with tempfile.TemporaryDirectory() as folder:
        if main(["scales", str(path), *options, "--out", str(Path(folder, "out"))]):
            raise RuntimeError("The command failed.")


def humor(data_folder, seed):
    return lambda: command(data_folder / "humor/responses.csv", "--missing", "-1")


def large_file(n_scales):
    def setup(data_folder, seed):
        folder = tempfile.TemporaryDirectory()  # lives as long as the case
        simulated(n_scales, seed).to_csv(Path(folder.name, "answers.csv"), index=False)
        return lambda: command(Path(folder.name, "answers.csv"))

    return setup


def large_selection(data_folder, seed):
    responses = pb.read_responses(simulated(5, seed), verbose=False)
    return lambda: pb.select_scales(responses, reverse=True)


CASES = {
    "scales command, humor 1,071 x 32": (humor, 30.0),
    "scales command, simulated 100,000 x 100, one scale": (large_file(1), 60.0),
    "scales command, simulated 100,000 x 100, five scales": (large_file(5), 60.0),
    "select_scales, simulated 100,000 x 100": (large_selection, None),
}
