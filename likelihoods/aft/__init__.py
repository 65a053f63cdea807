"""Accelerated failure time with an unspecified error distribution."""
