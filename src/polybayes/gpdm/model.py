"""The general polytomous diagnosis model."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError, listing
from polybayes.gpdm.cautions import cautions
from polybayes.gpdm.results import GPDMEstimate, GPDMPosterior
from polybayes.gpdm.sequence import forms_by_step, read_forms, step_q_matrix
from polybayes.inputs.codes import Categories
from polybayes.inputs.combining import Testlets, parts_by_item
from polybayes.inputs.names import as_list, match
from polybayes.inputs.q_matrix import align_q_matrix, by_item, read_q_matrix
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.measurement.forms import ADDITIVE_LINKS, build_item
from polybayes.measurement.layout import Item
from polybayes.measurement.steps import stepwise_item
from polybayes.model import Model
from polybayes.population.base import Population
from polybayes.priors.prior import Prior
from polybayes.results.fit import Fit
from polybayes.space.levels import by_level, level_order, levels_of
from polybayes.space.profiles import (
    Hierarchy,
    learning_order,
    possible_profiles,
    profile_space,
    read_hierarchy,
)


class GPDM(Model[GPDMEstimate, GPDMPosterior]):
    r"""The general polytomous diagnosis model of Chen and de la Torre (2018).

    A respondent has a profile $\alpha$ of mastered attributes. The answer to item j depends
    only on $\eta_j$, the profile reduced to the attributes that the Q-matrix lists for it:

    $$P(x) = \sum_\alpha p(\alpha) \prod_j P_{x_j}(\eta_j)$$

    Parameters
    ----------
    q_matrix : DataFrame, path or array
        Items by attributes, 1 where the item needs the attribute. An entry of 2 needs the
        attribute's second level; results then go by level, as in "add level 2", which stands for
        having reached it. A sequential model may have a row for each ``item`` and ``step``.
    form : str or dict, default "saturated"
        "saturated", "dina", "dino", or additive under the identity ("acdm"), logit ("llm") or
        log link ("rrum"). A dict gives items their own forms; the rest stay saturated.
        Letter case does not matter, and "GDINA", "LCDM", "PDINA", "PDINO" and "C-RUM" serve too.
        In a sequential model, a list gives an item's steps their own forms.
    sequential : bool, default False
        Items are solved in steps (Ma & de la Torre, 2016). Each step is a binary item with its own
        q-vector and form, and is tried only after the step before it.
    levels : bool, optional
        As in `read_q_matrix`.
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

    Attributes
    ----------
    q_matrix : DataFrame
        Items x attributes, of 0 and 1, with a column for each level of an attribute.
    forms : dict
        Each item's form, by name.

    See Also
    --------
    PoLIM : The model for a knowledge structure.

    check_q_matrix : Whether a Q-matrix can identify this model.

    References
    ----------
    Chen, J., & de la Torre, J. (2018). Introducing the general polytomous diagnosis modeling
    framework. *Frontiers in Psychology, 9*, 1474.

    Ma, W., & de la Torre, J. (2016). A sequential cognitive diagnosis model for polytomous
    responses. *British Journal of Mathematical and Statistical Psychology, 69*, 253-275.

    Examples
    --------
    >>> q_matrix = pd.DataFrame({"add": [1, 0, 1], "multiply": [0, 1, 1]}, index=["a", "b", "c"])
    >>> model = pb.GPDM(q_matrix, {"c": "dina"}, hierarchy=[("add", "multiply")])
    >>> model.forms
    {'a': 'saturated', 'b': 'saturated', 'c': 'dina'}
    >>> model.profiles.to_numpy().tolist()
    [[0, 0], [1, 0], [1, 1]]
    """

    estimate_type, posterior_type = GPDMEstimate, GPDMPosterior
    default_prior = Prior(centred=True)

    def __init__(
        self,
        q_matrix: Any,
        form: str | Mapping[Any, Any] = "saturated",
        *,
        sequential: bool = False,
        levels: bool | None = None,
        hierarchy: Hierarchy | None = None,
        monotone: bool = False,
        population: Population | None = None,
        prior: Prior | None = None,
        categories: Categories = None,
    ) -> None:
        super().__init__(monotone, population, prior, categories)
        self._stated = read_q_matrix(q_matrix, levels=levels)
        self.sequential, self.form = bool(sequential), read_forms(form)
        if self._stated.index.nlevels > 1 and not sequential:
            raise InputError("The Q-matrix has a row for each step, which needs `sequential=True`.")
        self.levels = levels_of(self._stated)
        self._by_level = by_level(self._stated, self.levels)
        self.q_matrix = by_item(self._by_level)
        self.hierarchy = read_hierarchy(hierarchy, self.levels)
        self._own_forms = self._forms_by_item()
        self.forms = {
            item: ", ".join(dict.fromkeys(as_list(own))) for item, own in self._own_forms.items()
        }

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
        return possible_profiles(self.attributes, self.hierarchy, level_order(self.levels))

    def _forms_by_item(self) -> dict[str, str | list[str]]:
        if isinstance(self.form, str):
            return dict.fromkeys(self.items, self.form)
        if not self.sequential and any(isinstance(own, list) for own in self.form.values()):
            raise InputError("`form` gives steps their own forms, which needs `sequential=True`.")
        found = match(self.form, self.items)
        if unknown := [name for name, hit in zip(self.form, found, strict=True) if hit is None]:
            raise InputError(f"`form` names {listing(unknown)}, which the Q-matrix does not have.")
        own = dict(zip(found, self.form.values(), strict=True))
        return {item: own.get(item, "saturated") for item in self.items}

    def combine(self, testlets: Testlets) -> Self:
        """The model for `Responses.combine`: a testlet is saturated in all its items' attributes.

        Parameters
        ----------
        testlets : dict
            The items of each testlet, under its new name.

        Returns
        -------
        GPDM
            A model in which each testlet takes the place of its items.
        """
        if self.sequential:
            raise InputError("A sum of items has no order of steps, so it cannot be `sequential`.")
        parts = parts_by_item(testlets, self.items)
        rows = {name: self._stated.loc[own].max() for name, own in parts.items()}
        forms = {name: self.forms[name] for name in parts if name in self.forms}
        categories = self._categories_after(parts)
        return self.replace(q_matrix=pd.DataFrame(rows).T, form=forms, categories=categories)

    def bind(self, responses: Any) -> tuple[Self, Responses]:
        """The model with these responses' item names and categories, and the coded responses.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
            The answers, as in `fit`.

        Returns
        -------
        model : GPDM
            The model as a fit of these responses holds it.
        responses : Responses
            The answers to the model's items.
        """
        q_matrix, coded = align_q_matrix(
            self._stated, responses, self.categories, self.population.columns, levels=True
        )
        population = self.population.fitted_to(coded)
        bound = self.replace(q_matrix=q_matrix, categories=coded.categories, population=population)
        return bound, coded

    @cached_property
    def _categories(self) -> dict[str, tuple[Any, ...]]:
        """Items without stated categories are scored 0 or 1, or from 0 to their number of steps."""
        rows = self._stated.groupby(level=0, sort=False).size()
        stated = self._categories_or(())
        return {item: own or tuple(range(rows[item] + 1)) for item, own in stated.items()}

    @cached_property
    def steps(self) -> pd.DataFrame:
        """(item, step) x attribute: the q-vector of each step of a sequential model."""
        return step_q_matrix(self._by_level, self._categories)

    def _step_forms(self, item: str) -> list[str]:
        return forms_by_step(item, self._own_forms[item], len(self._categories[item]) - 1)

    def as_steps(self) -> Self:
        """The model of binary items that the steps of a sequential model are.

        Returns
        -------
        GPDM
            With items named like "a, step 1", and the default prior.
        """
        steps = step_q_matrix(self._stated, self._categories)
        names = [f"{item}, step {step}" for item, step in steps.index]
        forms = [form for item in self.items for form in self._step_forms(item)]
        return self.replace(
            q_matrix=steps.set_axis(names),
            form=dict(zip(names, forms, strict=True)),
            sequential=False,
            categories=None,
            prior=None,
        )

    @cached_property
    def spec(self) -> Specification:
        """The model as the engine sees it."""
        names, mastery = self.attributes, self.profiles.to_numpy()
        order, items = learning_order(names, self.hierarchy), []

        def built(item: str, codes: Any, q_vector: list[int], form: str, prior: Prior) -> Item:
            needed = [k for k in order if q_vector[k]]
            table = item, codes, mastery[:, needed], [names[k] for k in needed]
            return build_item(*table, form, self.monotone, prior)

        for item, q_vector in zip(self.items, self.q_matrix.to_numpy().tolist(), strict=True):
            codes, forms = self._categories[item], [self.forms[item]]
            if self.sequential:
                by_step, forms = self.steps.loc[item].to_numpy().tolist(), self._step_forms(item)
            if len(forms) == 1:
                items.append(built(item, codes, q_vector, forms[0], self.prior))
                continue
            if isinstance(self.prior.items, Mapping) and item in self.prior.items:
                raise InputError(f"Item '{item}' is solved in steps, so has no table of priors.")
            pairs = list(zip(by_step, forms, strict=True))
            steps = [built(item, (0, 1), own, form, self.prior) for own, form in pairs]
            has_gate = any(sum(own) > 1 and form in ("dina", "dino") for own, form in pairs)
            whole = built(item, codes, q_vector, "saturated", self.prior)
            items.append(stepwise_item(whole, steps, self.monotone or has_gate))
        return Specification(items, profile_space(self.profiles), self.population, self.prior)

    def describe_classes(self, posteriors: Floats) -> dict[str, Any]:
        """Each attribute's mastery probability, given rows of class probabilities.

        An attribute with levels has the probability of reaching each, and its level in the
        likeliest profile.

        Parameters
        ----------
        posteriors : ndarray
            Respondents x profiles.

        Returns
        -------
        dict
            An array for each column of ``classify``, by its name.
        """
        mastery = np.minimum(posteriors @ self.profiles.to_numpy(float), 1.0)
        columns = dict(zip(self.attributes, mastery.T, strict=True))
        for name, own in self.levels.items():
            if len(own) > 1:
                columns[name] = self.profiles[own].sum(axis=1).to_numpy()[posteriors.argmax(axis=1)]
        return columns

    def forewarnings(self, responses: Responses) -> list[str]:
        """Whether the responses are too few for the model.

        Parameters
        ----------
        responses : Responses
            The answers, as `bind` returns them.

        Returns
        -------
        list of str
            A sentence for each grave caution.
        """
        unfitted: Fit[Any] = Fit(self, responses, None, np.empty((0, 0)), np.empty((0, 0)))
        return [finding.text for finding in cautions(unfitted, grave=True)]

    def arguments(self) -> dict[str, Any]:
        """The arguments that build this model.

        Returns
        -------
        dict
            By name, as `GPDM` takes them.
        """
        own = {"q_matrix": self._stated, "form": self.form, "hierarchy": self.hierarchy}
        is_ordinal = len(self.attributes) > len(self.levels)
        own |= {"sequential": self.sequential, "levels": is_ordinal or None}
        return own | super().arguments()

    def description(self) -> dict[str, str]:
        """The model and its priors, line by line."""
        forms = Counter(self.forms.values())
        kind = "Sequential GPDM" if self.sequential else "GPDM"
        lines = {
            "Model": f"{kind}, {len(self.items)} items, {len(self.profiles):,} profiles",
            "Attributes": ", ".join(
                name if len(own) == 1 else f"{name} (levels 0 to {len(own)})"
                for name, own in self.levels.items()
            ),
            "Form": ", ".join(
                f"{form} ({n} of {len(self.items)} items)" for form, n in forms.items()
            ),
            "Monotone": "yes" if self.monotone else "no",
        }
        if pairs := [pair for pair in self.hierarchy if pair not in level_order(self.levels)]:
            lines["Hierarchy"] = ", ".join(f"{first} → {then}" for first, then in pairs)
        lines |= self._population_lines("profiles", profile_space(self.profiles))
        rows = self.prior.describe_rows("low for no attributes, high for all")
        has_additive = any(
            set(as_list(own)) & set(ADDITIVE_LINKS) for own in self._own_forms.values()
        )
        if self.prior.centres("items") and not self.monotone:
            curves = "Dirichlet around a monotone curve for each item, as closely as is learned"
            has_fixed = has_additive or self.sequential or isinstance(self.prior.items, Mapping)
            rows = f"{curves}; if additive, named or a step, {rows}" if has_fixed else curves
        lines["Prior of items"] = rows
        own = self.prior.shares and "Beta({:g}, {:g})".format(*self.prior.shares)
        if self.monotone:
            lines["Prior of gains"] = own or "Beta(1 / groups, 1) of the room left"
        if has_additive:
            rivals = "categories below" + (" + attributes to come" if self.monotone else "")
            lines["Prior of effects"] = own or f"Beta(1, {rivals}) of the room left"
        return lines
