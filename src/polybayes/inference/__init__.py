"""Estimating a model: accelerated EM, minimum discrepancy, Gibbs chains and their length."""
