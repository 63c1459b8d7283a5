"""What neighbouring frames of a stack have in common: content, noise, and what is in neither."""
