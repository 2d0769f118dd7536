"""Weighted cells and nearest centres, on plain arrays."""
