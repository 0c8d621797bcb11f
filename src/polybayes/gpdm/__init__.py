"""The general polytomous diagnosis model (Chen & de la Torre, 2018)."""
