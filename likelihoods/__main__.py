"""`python -m likelihoods` is the `likelihoods` command."""

import sys

from likelihoods.cli import main

if __name__ == "__main__":
    sys.exit(main())
