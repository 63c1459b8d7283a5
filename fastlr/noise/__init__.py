"""The noise model, how it is estimated, and the impulses that it implies."""
