"""Models with a vector of parameters: those that users write, and fitted regressions."""
