"""Whether a formula's term has the same value in a row on its own as it had among the others.

One such as `I(x - x.mean())` has not, so it would mean something else for a new subject.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from likelihoods.tolerances import NEGLIGIBLE


class Probe(NamedTuple):
    """A few of the fitted rows, and the columns that one term gave them."""

    term: Any
    rows: Any
    columns: np.ndarray

    def repeats(self, specification: Any) -> bool:
        own, slack = specification.subset([self.term]), NEGLIGIBLE * abs(self.columns).max(axis=1)
        for row, expected in enumerate(self.columns.T):
            try:
                alone = own.get_model_matrix(self.rows.iloc[[row]].reset_index(drop=True)).toarray()[0]
            except Exception:  # the term is any Python, and it worked on all the rows
                return False
            if not (abs(alone - expected) <= slack).all():
                return False
        return True


def probes(specification: Any, table: Any, columns: np.ndarray) -> Iterator[Probe]:
    """One for each term that computes, at its extremes and its inputs', which any statistic of a column sets apart."""
    for term, positions in specification.term_indices.items():
        if positions and any(map(_computes, term.factors)):
            own = columns[np.array(positions) - 1]
            inputs = [table[name].to_numpy() for name in table if name in str(term) and table[name].dtype == float]
            measures = [np.arange(1, len(own) + 1) @ own, *inputs]
            rows = np.unique([[each.argmin(), each.argmax()] for each in measures])
            yield Probe(term, table.iloc[rows], own[:, rows])


def _computes(factor: Any) -> bool:
    return factor.eval_method.value == "python" and not re.fullmatch(r"C\(\w+\)", factor.expr)
