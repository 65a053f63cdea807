"""Estimating equations, profile curves and confidence regions: searches that call the solver many times."""
