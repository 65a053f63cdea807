"""Functionals of curves, and constraints on them."""
