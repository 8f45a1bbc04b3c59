"""The full-text index: from a word's digest to the runs whose steps have it. It is the same on both databases."""
