"""The errors and warnings that users are meant to read."""

from collections.abc import Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """Input that cannot be analysed. The message names the culprit and, where it can, the fix.

    It is a `ValueError`.

    Examples
    --------
    >>> try:
    ...     pb.simulate_gpdm(500, correlation=2)
    ... except pb.InputError as error:
    ...     print(error)
    correlation must lie between 0 and 0.95, not 2.
    """


class BadArgument(InputError):
    """Made from an argument's name and a complaint, so the command line can name its option."""

    def __str__(self) -> str:
        return " ".join(self.args)


class FitWarning(UserWarning):
    """A result that should not be trusted as it stands.

    It is a `UserWarning`. A script can make it an error, and so stop at a doubtful fit.

    Examples
    --------
    >>> import warnings
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
    >>> with warnings.catch_warnings(action="error", category=pb.FitWarning):
    ...     pb.GPDM(q_matrix).fit(responses, max_iterations=2, seed=1)
    Traceback (most recent call last):
    polybayes.errors.FitWarning: ...
    """


def listing(names: Iterable[object], most: int = 5) -> str:
    """Quote names for a sentence: ``'a', 'b' and 3 more``."""
    words = [f"'{name}'" if isinstance(name, str) else str(name) for name in names]
    if len(words) > most:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def require_choice(argument: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is not among an argument's choices."""
    choices = list(choices)
    if value not in choices:
        raise BadArgument(argument, f"must be one of {listing(choices, 99)}, not {value!r}.")


def whole_number(name: str, value: object, least: int) -> int:
    """Refuse anything but a whole number from ``least`` upwards."""
    if not isinstance(value, Integral) or int(value) < least:
        raise BadArgument(name, f"must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def require_count(least: int = 1, /, **arguments: object) -> None:
    """Refuse arguments that are given but are not whole numbers of at least ``least``."""
    for name, value in arguments.items():
        if value is not None:
            whole_number(name, value, least)


def require_probability(**arguments: float) -> None:
    """Refuse arguments that are not strictly between 0 and 1."""
    for name, value in arguments.items():
        if not (isinstance(value, Real) and 0 < value < 1):
            raise BadArgument(name, f"must lie between 0 and 1, not {value!r}.")
