"""Which latent classes exist, with their neighbours and symmetries."""
