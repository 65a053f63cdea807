"""Step functions, and their closed-form estimators."""
