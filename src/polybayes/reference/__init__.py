"""EM and minimum discrepancy in the papers' symbols: ``reference.polim`` and ``reference.gpdm``."""

from . import gpdm, polim

__all__ = ["gpdm", "polim"]
