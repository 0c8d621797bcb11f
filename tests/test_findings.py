"""How figures are worded."""

import pytest

from polybayes.findings import beside


@pytest.mark.parametrize(
    ("value", "bound", "decimals", "shown"),
    [
        (0.6963, 0.7, 2, "0.696"),
        (0.69996, 0.7, 2, "0.69996"),
        (0.1 + 0.2, 0.3, 2, "0.30"),
        (0.6449, 0.7, 2, "0.64"),
        (1.0104, 1.01, 3, "1.0104"),
        (399.7, 400, 0, "399.7"),
        (float("inf"), 1.01, 3, "inf"),
    ],
)
def test_a_figure_is_not_rounded_to_the_bound_that_judges_it(value, bound, decimals, shown):
    assert beside(value, bound, decimals) == shown
