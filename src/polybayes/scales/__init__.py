"""Mokken scale analysis: which items form scales, how reliable they are, and how they behave."""
