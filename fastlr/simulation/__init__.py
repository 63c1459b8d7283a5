"""Seeded pictures and noise, for fitting the noise estimator and the shrinkage."""
