"""Observations, their checks, and their reduction to counts."""
