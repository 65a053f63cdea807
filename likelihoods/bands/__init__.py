"""Inference on whole curves: intervals at every time, bands, and tests that compare curves."""
