"""Partitions, reductions and the cluster that runs them."""
