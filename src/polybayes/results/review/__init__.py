"""The review of a fit: its findings, the sections of its report, and its output tables."""
