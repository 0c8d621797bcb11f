"""Pages, figures and spreadsheets, made from plain data."""
