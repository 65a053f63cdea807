"""Fits, tests and intervals."""
