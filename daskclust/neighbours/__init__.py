"""Exact neighbour searches, behind one protocol."""
