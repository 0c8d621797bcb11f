"""Priors: what users state, and the pieces from which the three parts build theirs."""
