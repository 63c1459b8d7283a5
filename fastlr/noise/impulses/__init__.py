"""Which pixels a noise model takes for impulses."""
