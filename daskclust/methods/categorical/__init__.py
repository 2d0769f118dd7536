"""Coupled k-modes and k-prototypes."""
