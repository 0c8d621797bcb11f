"""Responses, Q-matrices and structures: read, check, label."""
