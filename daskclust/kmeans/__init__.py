"""Variable-grid k-means."""
