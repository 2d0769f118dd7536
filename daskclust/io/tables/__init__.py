"""Lakehouse tables, whose log says which of the Parquet files in their folder hold rows."""
