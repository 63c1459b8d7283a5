"""Learned singular-value shrinkage, in stages and as published."""
