"""Running the samplers until they have converged."""
