"""Sorting rows into spatial tiles."""
