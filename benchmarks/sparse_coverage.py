"""How often 95% intervals cover the truth where events are few, with both supports, and beside R's bpcp if installed.

python -m benchmarks.sparse_coverage [REPLICATES]
"""

import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import likelihoods as lk
from benchmarks.r import R

FOR_BPCP = 200
RARE = 0.03
"""The share of events that have the rare cause, and the hazard in the arm that seldom has an event."""

ONE = "unlist(bpcp::StCI(bpcp::bpcp(time[i, ], event[i, ]), {})[c('lower', 'upper')])"
TWO = "-rev(bpcp::bpcp2samp(time[i, ], event[i, ], arm, {})$conf.int)"


class Cell(NamedTuple):
    functional: lk.Functional
    truth: float
    sizes: tuple[int, ...]
    bpcp: str | None = None
    first_hazard: float = 1.0
    causes: bool = False


def survival(t: float, n: int) -> Cell:
    return Cell(lk.survival_at(t), np.exp(-t), (n,), ONE.format(t))


def difference(t: float, sizes: tuple[int, int], hazard: float = 1.0) -> Cell:
    return Cell(lk.difference(lk.survival_at(t)), np.exp(-hazard * t) - np.exp(-t), sizes, TWO.format(t), hazard)


CELLS = {
    "S(0.05), n = 20": survival(0.05, 20),
    "S(0.05), n = 50": survival(0.05, 50),
    "S(1), n = 20": survival(1, 20),
    "S(2), n = 20": survival(2, 20),
    "restricted mean to 0.2, n = 20": Cell(lk.restricted_mean(0.2), -np.expm1(-0.2), (20,)),
    "incidence at 1 of a rare cause, n = 50": Cell(lk.incidence_at(1, 2), -RARE * np.expm1(-1), (50,), causes=True),
    "difference in S(0.5), 20 with a rare event against 20": difference(0.5, (20, 20), RARE),
    "difference in S(0.1), 5 against 100": difference(0.1, (5, 100)),
}


def rows(cell: Cell, replicates: int) -> dict[str, np.ndarray]:
    """Each subject's arm, and their time and event in each replicate."""
    rng, arm = np.random.default_rng(cell.sizes), np.arange(len(cell.sizes)).repeat(cell.sizes)
    life, censor, cause = rng.exponential(1, (replicates, 3, len(arm))).swapaxes(0, 1)
    life, censor = life / np.where(arm == 0, cell.first_hazard, 1), 2 * censor
    event = (life <= censor) * (1 + cell.causes * (np.exp(-cause) < RARE))
    return {"arm": arm, "time": np.minimum(life, censor), "event": event}


def intervals(cell: Cell, columns: dict[str, np.ndarray], support: str) -> np.ndarray:
    """The two ends in each replicate, which are NaN if it is refused."""
    make, arms = (
        lk.competing_risks if cell.causes else lk.censored,
        np.unique(columns["arm"])[:, None] == columns["arm"],
    )

    def ends(time: np.ndarray, event: np.ndarray) -> tuple[float, float]:
        try:
            interval = lk.el_interval([make(time[arm], event[arm]) for arm in arms], cell.functional, support=support)
        except lk.UnidentifiedError:
            return np.nan, np.nan
        return interval.low, interval.high

    return np.array(list(map(ends, columns["time"], columns["event"])))


def beside_bpcp(cell: Cell, columns: dict[str, np.ndarray], own: np.ndarray) -> str:
    """Its coverage and its width over ours, in the first replicates that we answer."""
    if cell.bpcp is None:
        return ""
    first = np.flatnonzero(~np.isnan(own[:, 0]))[:FOR_BPCP]
    with TemporaryDirectory() as folder, closing(R()) as r:
        file = Path(folder) / "rows.npz"
        np.savez(file, arm=columns["arm"], time=columns["time"][first], event=columns["event"][first])
        try:
            ends = r.time(f"sapply(seq_len(nrow(time)), function(i) {cell.bpcp})", file, 1e-9)["answer"]
        except (OSError, RuntimeError) as error:
            return str(error)
    ends = np.reshape(ends, (-1, 2))
    return f"{coverage(cell, ends)}; {np.diff(ends).mean() / np.diff(own[first]).mean() - 1:+.0%}"


def coverage(cell: Cell, ends: np.ndarray) -> str:
    """In percent among the answers, with their mean width."""
    low, high = ends[~np.isnan(ends[:, 0])].T
    return f"{100 * np.mean((low <= cell.truth) & (cell.truth <= high)):.1f} ({np.mean(high - low):.3f})"


if __name__ == "__main__":
    print('| target | refused | "anywhere" | "events" | bpcp |\n|---|--:|--:|--:|--:|')
    for name, cell in CELLS.items():
        columns = rows(cell, int((sys.argv[1:] or [2000])[0]))
        anywhere, events = (intervals(cell, columns, support) for support in ("anywhere", "events"))
        found = np.isnan(anywhere[:, 0]).sum(), coverage(cell, anywhere), coverage(cell, events)
        print(f"| {name}", *found, beside_bpcp(cell, columns, anywhere), sep=" | ", end=" |\n", flush=True)
