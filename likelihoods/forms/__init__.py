"""The log likelihoods, as pure functions."""
