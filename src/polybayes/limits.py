"""The largest problems that the package accepts."""

from polybayes.errors import InputError

MAX_ITEMS = 10_000
MAX_CATEGORIES = 32
MAX_ATTRIBUTES = 16
MAX_CLASSES = 2**MAX_ATTRIBUTES
MAX_CELLS = 500_000_000
MAX_UNPACKED_BYTES = 256 * 1024**2
MAX_EMPTY_ROWS = 10_000
MAX_DRAW_BYTES = 2 * 1024**3


def require_within(size: int, limit: int, what: str, owner: str, advice: str = "") -> None:
    """Refuse a size past its limit: ``The Q-matrix has 30 attributes, and the limit is 16.``"""
    if size > limit:
        ending = f"; {advice}." if advice else "."
        raise InputError(f"{owner} has {size:,} {what}, and the limit is {limit:,}{ending}")
