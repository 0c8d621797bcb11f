"""Positive numbers of any size, which add several times faster than their logarithms do.

A wide number (m, e) stands for m x BASE^e, with m from 1 to BASE and a whole e.
"""

import math

from polybayes.compiled import inlined

type Wide = tuple[float, float]

_BASE = 2.0**256
_LN_BASE = math.log(_BASE)
ZERO, ONE = (1.0, -math.inf), (1.0, 0.0)


@inlined
def from_log(ln: float) -> Wide:
    exponent = float(math.floor(ln / _LN_BASE))
    return math.exp(ln - exponent * _LN_BASE), exponent


@inlined
def to_log(x: Wide) -> float:
    return math.log(x[0]) + x[1] * _LN_BASE


@inlined
def times(x: Wide, y: Wide) -> Wide:
    """The product. ``y`` may also be (a plain factor above 1 / BASE, 0)."""
    return _normalised(x[0] * y[0], x[1] + y[1])


@inlined
def plus(x: Wide, y: Wide) -> Wide:
    if x[1] == y[1]:
        return _normalised(x[0] + y[0], x[1])
    high, low = (x, y) if x[1] > y[1] else (y, x)
    if high[1] == low[1] + 1:
        return _normalised(high[0] + low[0] / _BASE, high[1])
    return high


@inlined
def _normalised(mantissa: float, exponent: float) -> Wide:
    if 1 <= mantissa < _BASE:
        return mantissa, exponent
    if mantissa >= _BASE:
        return mantissa / _BASE, exponent + 1
    return mantissa * _BASE, exponent - 1
