"""The general polytomous diagnosis model."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError, listing, require_choice
from polybayes.gpdm.cautions import cautions
from polybayes.gpdm.results import GPDMEstimate, GPDMPosterior
from polybayes.inputs.codes import Categories
from polybayes.inputs.names import match
from polybayes.inputs.q_matrix import align_q_matrix, read_q_matrix
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.measurement.forms import ADDITIVE_LINKS, FORMS, build_item
from polybayes.model import Model
from polybayes.population.base import Population
from polybayes.priors.prior import Prior
from polybayes.results.fit import Fit
from polybayes.space.profiles import (
    Hierarchy,
    learning_order,
    possible_profiles,
    profile_space,
    read_hierarchy,
)


class GPDM(Model[GPDMEstimate, GPDMPosterior]):
    r"""The general polytomous diagnosis model of Chen and de la Torre (2018).

    A respondent has a profile :math:`\alpha` of mastered attributes. The answer to item j depends
    only on :math:`\eta_j`, the profile reduced to the attributes that the Q-matrix lists for it:

    .. math:: P(x) = \sum_\alpha p(\alpha) \prod_j P_{x_j}(\eta_j)

    Parameters
    ----------
    q_matrix : DataFrame, path or array
        Items by attributes, 1 where the item needs the attribute.
    form : str or dict, default "saturated"
        "saturated", "dina", "dino", or additive under the identity ("acdm"), logit ("llm") or
        log link ("rrum"). A dict gives items their own forms; the rest stay saturated.
    hierarchy : list of sequences or dict, optional
        Prerequisites, as chains such as ``[("add", "multiply", "divide")]`` or as
        ``{"divide": ["multiply"]}``. Profiles that break them are ruled out.
    monotone : bool, default False
        Require that P(X >= c) never falls with one more attribute.
    population : Population, optional
        `HigherOrder`, `LogLinear`, `Groups` or `Regression`. By default each profile has a
        probability of its own.
    prior : Prior, optional
        By default ``Prior(centred=True)``.
    categories : sequence or dict, optional
        The items' possible codes, if the responses may not show them all.
    """

    estimate_type, posterior_type = GPDMEstimate, GPDMPosterior
    default_prior = Prior(centred=True)

    def __init__(
        self,
        q_matrix: Any,
        form: str | Mapping[str, str] = "saturated",
        *,
        hierarchy: Hierarchy | None = None,
        monotone: bool = False,
        population: Population | None = None,
        prior: Prior | None = None,
        categories: Categories = None,
    ) -> None:
        super().__init__(monotone, population, prior, categories)
        self.q_matrix = read_q_matrix(q_matrix)
        for name in form.values() if isinstance(form, Mapping) else [form]:
            require_choice("form", name, FORMS)
        self.form = dict(form) if isinstance(form, Mapping) else form
        self.hierarchy = read_hierarchy(hierarchy, self.attributes)
        self.forms = self._forms_by_item()

    @property
    def items(self) -> list[str]:
        """The items' names."""
        return list(self.q_matrix.index)

    @property
    def attributes(self) -> list[str]:
        """The attributes' names."""
        return list(self.q_matrix.columns)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """Profile x attribute, 1 for mastery: the latent classes."""
        return possible_profiles(self.attributes, self.hierarchy)

    def _forms_by_item(self) -> dict[str, str]:
        if isinstance(self.form, str):
            return dict.fromkeys(self.items, self.form)
        found = match(self.form, self.items)
        if unknown := [name for name, hit in zip(self.form, found, strict=True) if hit is None]:
            raise InputError(f"`form` names {listing(unknown)}, which the Q-matrix does not have.")
        own = dict(zip(found, self.form.values(), strict=True))
        return {item: own.get(item, "saturated") for item in self.items}

    def bind(self, responses: Any) -> tuple[Self, Responses]:
        """The model with these responses' item names and categories, and the coded responses."""
        q_matrix, coded = align_q_matrix(
            self.q_matrix, responses, self.categories, self.population.columns
        )
        population = self.population.fitted_to(coded)
        return self.replace(
            q_matrix=q_matrix, categories=coded.categories, population=population
        ), coded

    @cached_property
    def spec(self) -> Specification:
        """The model as the engine sees it. Items without stated categories are scored 0 or 1."""
        names, mastery = self.attributes, self.profiles.to_numpy()
        order, categories = learning_order(names, self.hierarchy), self._categories_or((0, 1))
        items = []
        for item, q_vector in zip(self.items, self.q_matrix.to_numpy().tolist(), strict=True):
            needed = [k for k in order if q_vector[k]]
            table = item, categories[item], mastery[:, needed], [names[k] for k in needed]
            items.append(build_item(*table, self.forms[item], self.monotone, self.prior))
        return Specification(items, profile_space(self.profiles), self.population, self.prior)

    def describe_classes(self, posteriors: Floats) -> dict[str, Any]:
        """Each attribute's mastery probability, given rows of class probabilities."""
        mastery = np.minimum(posteriors @ self.profiles.to_numpy(float), 1.0)
        return dict(zip(self.attributes, mastery.T, strict=True))

    def forewarnings(self, responses: Responses) -> list[str]:
        """Whether the responses are too few for the model."""
        unfitted: Fit[Any] = Fit(self, responses, None, np.empty((0, 0)), np.empty((0, 0)))
        return [finding.text for finding in cautions(unfitted, grave=True)]

    def arguments(self) -> dict[str, Any]:
        """The arguments that build this model."""
        own = {"q_matrix": self.q_matrix, "form": self.form, "hierarchy": self.hierarchy}
        return own | super().arguments()

    def description(self) -> dict[str, str]:
        """The model and its priors, line by line."""
        forms = Counter(self.forms.values())
        lines = {
            "Model": f"GPDM, {len(self.items)} items, {len(self.profiles):,} profiles",
            "Attributes": ", ".join(self.attributes),
            "Form": ", ".join(
                f"{form} ({n} of {len(self.items)} items)" for form, n in forms.items()
            ),
            "Monotone": "yes" if self.monotone else "no",
        }
        if self.hierarchy:
            lines["Hierarchy"] = ", ".join(f"{first} → {then}" for first, then in self.hierarchy)
        lines |= self._population_lines("profiles", profile_space(self.profiles))
        rows = self.prior.describe_rows("low for no attributes, high for all")
        if self.prior.centres("items") and not self.monotone:
            curves = "Dirichlet around a monotone curve for each item, as closely as is learned"
            has_fixed = forms.keys() & ADDITIVE_LINKS or isinstance(self.prior.items, Mapping)
            rows = f"{curves}; if additive or named, {rows}" if has_fixed else curves
        lines["Prior of items"] = rows
        own = self.prior.shares and "Beta({:g}, {:g})".format(*self.prior.shares)
        if self.monotone:
            lines["Prior of gains"] = own or "Beta(1 / groups, 1) of the room left"
        if forms.keys() & ADDITIVE_LINKS:
            rivals = "categories below" + (" + attributes to come" if self.monotone else "")
            lines["Prior of effects"] = own or f"Beta(1, {rivals}) of the room left"
        return lines
