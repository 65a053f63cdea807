"""Exact posteriors of a survival curve."""
