"""Passes over a plane that need no groups."""
