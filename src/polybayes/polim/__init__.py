"""The polytomous local independence model (Stefanutti et al., 2020)."""
