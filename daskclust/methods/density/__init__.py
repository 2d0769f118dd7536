"""Density-partitioned OPTICS."""
