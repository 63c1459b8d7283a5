"""The walk that all patch methods share: match, gather, estimate, aggregate."""
