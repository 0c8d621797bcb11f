"""The priors of a latent class model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polybayes.arrays import Floats
from polybayes.errors import InputError


@dataclass(frozen=True, eq=False)
class Prior:
    """Priors for `GPDM` and `PoLIM`. Printing a model shows the ones that it uses.

    A PoLIM's default is ``Prior()``, and a GPDM's is ``Prior(centred=True)``.

    Parameters
    ----------
    classes : float or sequence of float, optional
        A fixed Dirichlet concentration for the class probabilities: one for all classes, or
        one each. By default a common concentration is learned from the data, because no fixed
        value suits both sparse and even populations.
    concentration : (mu, sigma), optional
        The log-normal prior of the learned concentration, which is the mean shape of a class.
        By default (0, 1), or (1, 2) around a centre.
    items : float or dict, default 1
        The Dirichlet concentration of each category in a row of a response table. A dict gives
        the named items a table of concentrations, groups by categories, to which no tilt is
        added. In a restricted GPDM item only the group without attributes has such a prior.
    tilt : float, default 2
        Answers added to that Dirichlet on the expected side: in a GPDM, low without any of the
        item's attributes and high with all; in a PoLIM, on the true level for each other one.
    shares : (a, b), optional
        The Beta prior of each portion of a restricted table: the ratios omega and upsilon of a
        monotone PoLIM, a group's gain in a monotone GPDM, an effect in an additive form. The
        defaults depend on the item; the manual lists them.
    centred : bool, "classes" or "items", default False
        For a GPDM: centre the classes' Dirichlet on a higher-order model, and each unrestricted
        item's rows on a monotone curve. How closely they keep to those is learned. Only the items
        that a dict of ``items`` names, and restricted ones, then have a fixed Dirichlet.

    See Also
    --------
    Model.prior_predictive_checks : What a prior expects of the data.

    Posterior.prior_sensitivity : How far a posterior depends on its prior.

    Examples
    --------
    >>> flat = pb.Prior(classes=1, items=1, tilt=0)
    >>> model = pb.GPDM([[1, 0], [0, 1], [1, 1]], prior=flat)
    >>> model.prior.centred
    False
    """

    classes: float | Sequence[float] | None = None
    concentration: tuple[float, float] | None = None
    items: float | Mapping[str, ArrayLike] = 1.0
    tilt: float = 2.0
    shares: tuple[float, float] | None = None
    centred: bool | str = False

    def __post_init__(self) -> None:
        for name in ("concentration", "shares"):
            if getattr(self, name) is not None and np.shape(getattr(self, name)) != (2,):
                raise InputError(f"The prior's {name} must be a pair of numbers.")
        tables = self.items.values() if isinstance(self.items, Mapping) else [self.items]
        positive = [("classes", self.classes), ("shares", self.shares)]
        positive += [("concentration's sigma", self.log_concentration[1])]
        for name, value in [*positive, *(("items", table) for table in tables)]:
            if value is not None and not np.all(np.isfinite(value) & (np.asarray(value) > 0)):
                raise InputError(f"The prior's {name} must be positive and finite.")
        if not (np.isfinite(self.log_concentration[0]) and 0 <= self.tilt < np.inf):
            raise InputError("The prior's mu must be finite, and its tilt zero or more.")
        if self.centred not in (True, False, "classes", "items"):
            raise InputError("The prior's centred must be True, False, 'classes' or 'items'.")
        if self.centres("classes") and self.classes is not None:
            raise InputError("Fixed `classes` cannot be centred too; use centred='items'.")

    def centres(self, part: str) -> bool:
        """Whether the prior of the "classes", or of the "items", is centred.

        Parameters
        ----------
        part : str
            "classes" or "items".

        Returns
        -------
        bool
            True if ``centred`` covers it.
        """
        return self.centred in (True, part)

    def centres_item(self, item: str) -> bool:
        """Whether an item's rows are centred on a curve, if they are unrestricted.

        Parameters
        ----------
        item : str
            The item's name.

        Returns
        -------
        bool
            False also if a dict of ``items`` names it.
        """
        return self.centres("items") and not (
            isinstance(self.items, Mapping) and item in self.items
        )

    @property
    def log_concentration(self) -> tuple[float, float]:
        """The mean and sd of the concentration's logarithm."""
        default = (1.0, 2.0) if self.centres("classes") else (0.0, 1.0)
        mu, sigma = default if self.concentration is None else self.concentration
        return float(mu), float(sigma)

    def rows(self, item: str, expected: Floats) -> Floats:
        """An item's Dirichlet concentrations, given where each row's tilt goes.

        Parameters
        ----------
        item : str
            The item's name.
        expected : ndarray
            Groups x categories: the multiple of the tilt that each cell gets.

        Returns
        -------
        ndarray
            Groups x categories.
        """
        if not isinstance(self.items, Mapping):
            return self.items + self.tilt * expected
        if item not in self.items:
            return 1.0 + self.tilt * expected
        table = np.asarray(self.items[item], dtype=float)
        if table.ndim and table.shape not in (expected.shape, expected.shape[1:]):
            raise InputError(
                f"The prior of item '{item}' has shape {table.shape}, but the item has "
                f"{len(expected)} groups and {expected.shape[1]} categories."
            )
        return np.broadcast_to(table, expected.shape)

    def describe_rows(self, where: str) -> str:
        """The prior of an unrestricted row, in a line.

        Parameters
        ----------
        where : str
            The words for where the tilt goes.

        Returns
        -------
        str
            As a printed model shows it.
        """
        if not isinstance(self.items, Mapping):
            return f"Dirichlet({self.items:g} per category, plus {self.tilt:g} {where})"
        own = "".join(f"; {k}: Dirichlet({np.asarray(v).tolist()})" for k, v in self.items.items())
        return f"Dirichlet(1 per category, plus {self.tilt:g} {where}){own}"

    def to_dict(self) -> dict[str, Any]:
        """The arguments, as JSON can hold them.

        Returns
        -------
        dict
            By name, with lists in place of arrays.
        """

        def plain(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {key: plain(table) for key, table in value.items()}
            return np.asarray(value).tolist()

        return {field.name: plain(getattr(self, field.name)) for field in fields(self)}
