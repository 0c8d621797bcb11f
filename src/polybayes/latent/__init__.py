"""The restricted latent class model behind both PoLIM and GPDM."""
