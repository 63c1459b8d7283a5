"""Transforms, products and eigenvectors of small matrices."""
