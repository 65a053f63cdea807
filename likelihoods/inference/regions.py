"""Confidence regions for two values."""

from collections.abc import Sequence
from dataclasses import field

import numpy as np

from likelihoods.arrays import STATIC, Array, ArrayLike, Number, as_floats, divide, pytree
from likelihoods.functionals.base import Functional, by_position, check_functional
from likelihoods.inference.arguments import Samples, cutoff_at, finite_numbers
from likelihoods.inference.given import Restricted
from likelihoods.inference.hypotheses import Given, given_constraints, specified, unvalued
from likelihoods.inference.surfaces import Surface, searched_model
from likelihoods.models.nonparametric.support import Support
from likelihoods.parameterisations.barrier import Barrier
from likelihoods.solvers.roots import profile_limit
from likelihoods.status import HasStatus, Status, StatusCode, refuse_traced, require
from likelihoods.tabular import Table, Tabular, named
from likelihoods.tolerances import FEASIBILITY, REGION_EDGE


@pytree
class Region(HasStatus, Tabular):
    """The result of `el_region`: the pairs whose statistic is at most `cutoff`."""

    estimate: Array
    boundary: Array
    """A polygon with one vertex in each row. It runs anticlockwise, and the last row repeats the first."""
    cutoff: Number
    status: StatusCode
    surface: Surface = field(metadata=STATIC, repr=False)

    def contains(self, values: ArrayLike) -> Array:
        """Whether the region holds a pair, or each pair along the last axis. This runs the test, so it is exact."""
        pairs = as_floats(values)
        if pairs.shape[-1:] != (2,):
            raise ValueError(
                f"values must be a pair, or have pairs along the last axis, but its shape is {pairs.shape}"
            )
        statistics = [self.surface(finite_numbers("values", pair)) for pair in pairs.reshape(-1, 2)]
        return np.reshape(statistics, pairs.shape[:-1]) <= self.cutoff

    def _table(self) -> Table:
        columns = {"first": self.boundary[..., 0], "second": self.boundary[..., 1]}
        return Table("Boundary of a confidence region", columns, named(self, "estimate", "cutoff"))


def el_region(
    data: Samples,
    functionals: Functional | Sequence[Functional],
    level: float = 0.95,
    *,
    form: str | None = None,
    support: Support = None,
    given: Given = None,
    vertices: int = 64,
) -> Region:
    """The pairs that `el_test` does not reject at 1 − `level`, for two functionals or one with two values.

    `form`, `support` and `given` are as in `el_test`.

    >>> region = el_region(lk.parse("3+, 6, 2.2, 8+, 12"), [lk.mean(), lk.survival_at(5)])
    >>> region.boundary.shape, region.contains([[8, 0.7], [4, 0.9]])
    ((65, 2), array([ True, False]))
    """
    if not (isinstance(vertices, int | np.integer) and vertices >= 3):
        raise ValueError(f"vertices must be a whole number, 3 or more, not {vertices!r}")
    model, functionals = searched_model(data, "el_region"), by_position(data, functionals)
    pair = list(map(check_functional, functionals if isinstance(functionals, list | tuple) else [functionals]))
    known = given_constraints(data, given, model.sample_count)
    model = specified(model, known + unvalued(pair), form, support)
    restricted = Restricted.about(model, known, pair)
    problem, estimate = restricted.problem, restricted.estimate()
    refuse_traced("a search with traced functionals", problem.equations, estimate)
    if len(estimate) != 2:
        raise ValueError(f"a region is for two numbers, but {functionals!r} has {len(estimate)}")
    problem.require_movable()
    model.require_evidence(pair)
    require(
        restricted.df() == 2 and np.isfinite(estimate).all(),
        Status.UNIDENTIFIED,
        lambda: f"the values of {functionals!r} do not vary separately on these data: use `el_interval` for one",
    )
    surface, inside = Surface(model, pair, known, restricted.best.statistic), _inside(restricted, cutoff_at(level, 2))
    cutoff = restricted.limit().cutoff(level, cutoff_at(level, 2))
    boundary = _boundary(surface, estimate, inside, cutoff, vertices)
    return Region(estimate, np.array([*boundary, boundary[0]]), cutoff, Status.OK, surface)


def _inside(restricted: Restricted, cutoff: float) -> Restricted:
    """`restricted`, or if the events alone leave the estimate near its region's edge, one with some added mass."""
    likelihood, bounds = restricted.problem.likelihood, restricted.problem.likelihood.bounds
    if bounds is None:
        return restricted
    counts = bounds.multipliers * bounds.distance(bounds.interior)
    share = min(1.0, divide(cutoff / 8, counts.sum()))  # the statistic there is about twice the counts
    x = likelihood.maximum + share * (bounds.interior - likelihood.maximum)
    inside = restricted.on(Barrier.at(likelihood, x, share * counts, 0.0))
    if inside.best.status != Status.OK:  # what is given leaves no room for some of that mass
        return restricted
    spreads = (each.linearised().covariance() for each in (inside, restricted))
    return restricted if np.linalg.eigvals(np.linalg.solve(*spreads)).real.min() > 0.25 else inside


def _boundary(surface: Surface, estimate: Array, inside: Restricted, cutoff: Number, vertices: int) -> list[Array]:
    """Along rays from the estimate of `inside`, which are evenly spread once its Wald ellipse is made a circle."""
    centre, covariance = inside.estimate(), inside.linearised().covariance()
    edge = FEASIBILITY if (centre == estimate).all() else REGION_EDGE

    def vertex(ray: np.ndarray) -> np.ndarray:
        distance = profile_limit(surface, centre, ray, float(cutoff), edge)
        require(
            distance < np.inf,
            Status.UNIDENTIFIED,
            lambda: f"the region is unbounded in the direction {ray}: try a lower level",
        )
        return centre + distance * ray

    root = np.linalg.cholesky(covariance)
    across, up = np.linalg.solve(root, estimate - centre)  # the estimate may be a corner, so one ray goes through it
    angles = np.arctan2(up, across) + np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    return list(map(vertex, np.column_stack([np.cos(angles), np.sin(angles)]) @ root.T))
