"""Real samples: groups, covariates, sampling designs, DIF and plausible values."""
