"""The verbs: fits, tests and intervals."""
