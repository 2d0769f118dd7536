"""Telling the rows that a model has learnt from those that are new, so that an update counts each once."""
