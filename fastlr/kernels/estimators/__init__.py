"""What each method does to one group of patches."""
