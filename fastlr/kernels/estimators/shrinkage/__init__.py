"""Learned low-rank shrinkage, and its gradient."""
