"""Rows are paired by position, so pandas columns must agree about which row is which."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def shared_index(columns: Mapping[Any, Any], known: Any = None) -> Any:
    """The index of all the pandas objects among `columns` and their dicts, which must be the `known` one too.

    An array as `known` holds the positions of rows in a file, which any other labels may replace, in the same order.
    """
    owner = "the data"
    for name, values in columns.items():
        if values is None or isinstance(values, np.ndarray):
            continue
        if isinstance(values, Mapping):
            known = shared_index({f"{name}[{key!r}]": each for key, each in values.items()}, known)
        elif hasattr(values, "iloc"):
            if known is not None and len(known) == len(values):  # a wrong length has its own message
                _check_same(name, values.index, owner, known)
            known, owner = values.index, name
    return known


def _check_same(name: str, index: Any, owner: str, known: Any) -> None:
    import pandas as pd

    expected = pd.Index(known) if isinstance(known, np.ndarray) else known
    if index.equals(expected) or (expected is not known and set(index) != set(expected)):
        return
    labels = list(zip(index.tolist(), expected.tolist(), strict=True))
    row = int(np.argmax([str(own) != str(other) for own, other in labels]))
    own, other = labels[row]
    raise ValueError(
        f"the index of {name} differs from that of {owner}: row {row} (counting from 0) is labelled {own!r}, and not "
        f"{other!r}. Put the rows in one order, with `.loc` or `.reindex`, or if they already are, drop the index with "
        "`.to_numpy()` or `.set_axis`"
    )
