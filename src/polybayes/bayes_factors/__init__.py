"""Bayes factors for latent monotonicity (Tijmstra & Bolsinova, 2019)."""
