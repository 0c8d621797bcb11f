"""What a fit knows of its sample beyond the answers. None of it is one person's."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from polybayes.arrays import Floats
from polybayes.inputs.background import positions_in
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.population.conditional import Conditional


class SampleFacts(NamedTuple):
    """The defaults are those of a simple random sample from one population."""

    design: Sequence[tuple[str, str]] = ()  # in labelled lines
    degrees: int | None = None  # of freedom, of the design's errors
    subgroup_sizes: Sequence[int] = ()  # in respondents
    subgroup_degrees: Sequence[int] = ()

    @classmethod
    def of(cls, spec: Specification, responses: Responses) -> SampleFacts:
        """Those of fitted responses."""
        design, members = responses.design, []
        if isinstance(population := spec.population, Conditional):
            table = population.table_of(responses)
            for name, levels in population.subgroups.items():
                places = positions_in(name, table[name], levels)
                members += [places == place for place in range(len(levels))]
        sizes = [int(responses.counts @ rows) for rows in members]
        if design is None:
            return cls(subgroup_sizes=sizes)
        degrees = [design.degrees_of_freedom(rows) for rows in members]
        return cls(design.lines, design.degrees_of_freedom(), sizes, degrees)


def critical_value(prob: float, degrees: Floats | int | None) -> Any:
    """How many standard errors an interval reaches: by Student's t if those are estimated."""
    if degrees is None:
        return NormalDist().inv_cdf((1 + prob) / 2)
    from scipy.special import stdtrit

    return stdtrit(np.asarray(degrees, float), (1 + prob) / 2)
