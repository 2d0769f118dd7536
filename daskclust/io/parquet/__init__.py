"""Parquet files as one table: their footers, their common schema and metadata, and reading their rows."""
