"""The statistics of fit and of reliability, for any model."""
