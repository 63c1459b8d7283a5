"""A small network that corrects what a patch method leaves, at several scales."""
