"""Finding the noise model from a sample of an image."""
