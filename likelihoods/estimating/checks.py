"""Refusing equations for which a local search and the chi-square limit would give a wrong answer."""

import numpy as np

from likelihoods.estimating.differences import Differences
from likelihoods.functionals.integrals import mean
from likelihoods.models.nonparametric.schemes import require_common_start
from likelihoods.status import Status, require
from likelihoods.tolerances import DIFFERENCE, DIFFERENCE_ERROR, RANK


def require_continuous(here: Differences) -> None:
    """Refuse a g that jumps as θ moves far enough to change it by about its own size."""
    rough = [position for position, step in enumerate(np.diag(here.steps)) if _jumps(here, 4 * step / DIFFERENCE)]
    require(
        not rough,
        Status.INVALID,
        lambda: (
            f"g is not smooth in {here.moments.name(rough)}: it jumps, as `t <= theta` does. For a quantile use "
            "`quantile` with `el_test` or `el_interval`; otherwise smooth the step"
        ),
    )


def _jumps(here: Differences, radius: np.ndarray) -> bool:
    """Zoom in on the widest gap between g and its chord, which shrinks at a kink, grows at a pole, stays at a jump."""
    size = here.moments.sizes(here.rows)[:, None]

    def gap(centre: np.ndarray, radius: np.ndarray) -> float:
        left, middle, right = (here.moments.rows(centre + side * radius) for side in (-1, 0, 1))
        return np.nan_to_num(abs(left - 2 * middle + right) / size).max()

    centre, gaps = here.theta, [np.inf]
    while len(gaps) < 40 and (centre + radius / 16 != centre).any():
        radius = radius / 2
        widest, side = max((gap(centre + side * radius, radius), side) for side in (-1, 1))
        if widest < DIFFERENCE_ERROR:
            return False
        centre = centre + side * radius
        gaps.append(widest)
    return max(gaps[-5:]) < 1.1 * min(gaps[-5:])


def require_comparable(here: Differences) -> None:
    """Refuse samples that start at different times if they share a parameter, which compares them."""
    moments = here.moments
    for slopes in here.slopes:
        first, *others = [index for index, block in enumerate(moments.blocks) if slopes[block.equations].any()] or [0]
        require_common_start(moments.samples, [mean().of(first) - mean().of(other) for other in others])


def require_random(here: Differences) -> None:
    """Refuse a combination of the equations that is the same at every time, unless it is zero for every θ."""
    moments = here.moments
    size = moments.sizes(here.rows)[:, None]
    varying = moments.likelihood.varying_part(here.rows) * np.sqrt(moments.masses) / size
    effects = np.column_stack([here.rows @ moments.masses, here.jacobian(moments.masses) / DIFFERENCE]) / size
    combinations, spread, _ = np.linalg.svd(varying, full_matrices=False)
    random = combinations[:, spread > RANK]
    require(
        abs(effects - random @ (random.T @ effects)).max() < DIFFERENCE_ERROR,
        Status.UNIDENTIFIED,
        lambda: (
            f"near theta = {here.theta} an equation, or a combination of them, is the same at every event time, so it "
            "has no sampling error: there are too few distinct event times, or it ties the parameters together and "
            "one of them should be substituted out"
        ),
    )


def require_identified(here: Differences) -> None:
    """Refuse parameters that can move, alone or together, with no effect on the equations."""
    moments = here.moments
    effects = here.jacobian(moments.masses) / moments.sizes(here.rows)[:, None] / DIFFERENCE
    _, strengths, directions = np.linalg.svd(effects)
    idle = directions[(strengths > DIFFERENCE_ERROR).sum() :]
    loose = np.flatnonzero(np.linalg.norm(idle, axis=0) > 1e-3)
    require(
        len(idle) == 0,
        Status.UNIDENTIFIED,
        lambda: (
            f"{moments.name(loose)} {'is' if len(loose) == 1 else 'are'} not identified: near theta = {here.theta} "
            f"the equations determine only {len(here.theta) - len(idle)} of {len(here.theta)} parameters. Add an "
            "equation or drop a parameter; or, if they do have a solution, start nearer to it"
        ),
    )
