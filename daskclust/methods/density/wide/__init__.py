"""Approximate density clustering of wide rows, from a bounded sample."""
