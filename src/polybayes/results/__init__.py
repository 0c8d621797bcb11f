"""Estimates, posteriors and checks of fit."""
