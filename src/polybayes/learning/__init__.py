"""Learning the Q-matrix, or the knowledge structure, from the responses."""
