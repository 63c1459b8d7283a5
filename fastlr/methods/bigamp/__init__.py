"""LRMC-BiGAMP, tuned and as published, and its matrix completion."""
