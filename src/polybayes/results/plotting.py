"""The plots of a result, as methods that load matplotlib on first use."""


class Plots:
    """Every figure of the report."""
