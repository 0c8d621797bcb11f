"""The engine's bare EM step, with no driver around it. Only this file knows how to call it."""

import numpy as np

from polybayes.inference.em import EM, Point


def em_step(model, responses, class_probs, tables):
    """The log-likelihood at these values, and the class probabilities and tables one step on.

    ``tables`` has an array for each item, of its groups by its categories.
    """
    spec = model.spec
    member_of = spec.equivalent[1]  # the engine keeps one probability for classes that answer alike
    cells = np.concatenate([np.ravel(table) for table in tables])
    point = Point(
        np.bincount(member_of, class_probs),
        spec.to_table(cells),
        spec.population.variables_of(class_probs),
    )
    em = EM(spec, responses.patterns)
    loglik, counts = em.e_step(point)
    after = em.m_step(counts, point)
    cells = after.items[spec.is_cell]
    within = class_probs if after.x is None else spec.population.class_probs(after.classes, after.x)
    return (
        loglik,
        within * (after.classes / np.bincount(member_of, within))[member_of],
        [cells[spec.item_cells(j)].reshape(np.shape(table)) for j, table in enumerate(tables)],
    )
