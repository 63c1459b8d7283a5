"""From an input of any size to its result: sample, plan regions, and restore each."""
