"""Columns as features: their statistics, their selection, and the pipeline that encodes them."""
