"""The public functions: their checks and docstrings."""
