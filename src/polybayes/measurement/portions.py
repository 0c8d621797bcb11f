"""Values for the portions of restricted tables: near a given table, or from their prior."""

import numpy as np

from polybayes.arrays import Floats
from polybayes.kernels.restrictions import FLOOR, PEAKED, Restrictions, fill_table
from polybayes.kernels.slices import update_portions
from polybayes.measurement.layout import Layout


def portions_near(layout: Layout, table: Floats) -> Floats:
    """Shares well inside their range that come close to a table, or else any allowed ones."""
    portions, scratch = np.clip(layout.portions_of(table), 0.01, 0.99), table.copy()
    for part, restrictions in enumerate(_each_part(layout)):
        if not fill_table(restrictions, portions, scratch, None):
            own = _portions_of_part(layout, part)
            portions[own] = allowed_portions(layout)[own]
    return portions


def prior_portions(layout: Layout, rng: np.random.Generator) -> Floats:
    """Independent Betas, conditioned on being allowed.

    Parts that are not allowed are drawn again. Where that is hopeless, as with many categories
    and attributes under the logit or log link, a long run of the slice sampler stands in.
    """
    portions, table = np.empty(len(layout.portion_prior)), np.zeros(layout.is_cell.shape)
    for part, restrictions in enumerate(_each_part(layout)):
        own = _portions_of_part(layout, part)
        for _ in range(2000):
            portions[own] = np.clip(rng.beta(*layout.portion_prior[own].T), FLOOR, 1 - 1e-15)
            if fill_table(restrictions, portions, table, None):
                break
        else:
            portions[own] = allowed_portions(layout)[own]
            for _ in range(200):
                update_portions(restrictions, portions, layout.portion_prior, 0 * table, table, rng)
    return portions


def allowed_portions(layout: Layout) -> Floats:
    """The portions of a table that is strictly monotone, and additive under each item's link."""
    from scipy.special import expit, logit

    table = np.zeros(layout.is_cell.shape)
    for part in layout.parts:
        rows, n = slice(part.first_row, part.first_row + part.n_rows), part.n_categories
        relative_level = layout.relative_levels[rows, None]
        if part.kind == PEAKED:
            table[rows, :n] = 0.4 ** np.abs(np.arange(n) - part.peak)
            continue
        link, inverse = [(np.asarray, np.asarray), (logit, expit), (np.log, np.exp)][part.link]
        low, high = link(0.2 / (n - 1)), link(0.8 / (n - 1))
        table[rows, 1:n] = inverse(low + relative_level * (high - low))
    return layout.portions_of(table)


def _each_part(layout: Layout) -> list[Restrictions]:
    whole = layout.restrictions
    return [whole._replace(parts=whole.parts[i : i + 1]) for i in range(len(whole.parts))]


def _portions_of_part(layout: Layout, position: int) -> slice:
    part = layout.parts[position]
    return slice(part.first_portion, part.first_portion + part.n_portions)
