"""Matrix completion by bilinear message passing."""
