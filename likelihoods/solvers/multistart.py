"""One deterministic multistart, for problems whose maximum may be only local.

A better maximum would lie within the contour of the likelihood on which the best so far lies. So that contour is
probed, by `solvers.probes`, and the search starts again from the probes at which the Lagrangian is highest.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, Flag, join, namespace, select, traced, when, while_loop
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.constrained import Subproblem
from likelihoods.solvers.equations import Equations
from likelihoods.solvers.newton import Iterate
from likelihoods.solvers.probes import RESTARTS, Outcome, is_regular, promising_starts
from likelihoods.tolerances import OPTIMALITY

ROUNDS = 3
"""The most times that a contour is probed. A better maximum lies on another, so it is probed again."""


class _State(NamedTuple):
    best: Subproblem
    outcome: Outcome
    starts: Array
    """The probes, and then the other starts that were given."""
    waiting: Array
    searches: Array
    rounds: Array
    improved: Flag


def is_concave(likelihood: Likelihood, equations: Equations) -> bool:
    """Whether a local maximum with those equations at given values is sure to be global."""
    return likelihood.unimodal and equations.flat


def multistart(
    likelihood: Likelihood,
    equations: Equations,
    search: Callable[[Array], Subproblem],
    judge: Callable[[Iterate], Outcome],
    start: Array,
    others: Array | None = None,
) -> Subproblem:
    """The best that `search` gives from `start`, any `others`, and the probes."""
    if others is None and is_concave(likelihood, equations):
        return search(start)
    direct = None if traced(start) else search(start)  # traced code would compile the search twice
    if direct and others is None and equations.flat and is_regular(likelihood, equations, direct.solved):
        return direct
    others = np.zeros((0, len(start))) if others is None else others
    xp, slots = namespace(start, likelihood.maximum, others), np.arange(RESTARTS + len(others))

    def advance(state: _State) -> _State:
        first, turn = state.searches == 0, state.waiting.argmax()
        found = direct if direct and first else search(select(first, start, state.starts[turn]))
        outcome = judge(found.solved)
        better = first | _beats(outcome, state.outcome)
        best, outcome = select(better, (found, outcome), (state.best, state.outcome))
        waiting, improved = state.waiting & (first | (slots != turn)), state.improved | better

        again = ~waiting.any() & improved & (state.rounds < ROUNDS) & ~outcome.final
        again &= not (likelihood.profiled and equations.linear)
        none = state.starts[:RESTARTS], waiting[:RESTARTS]
        probes, wanted = when(again, lambda: promising_starts(likelihood, equations, outcome), none)
        queue = join([probes, others], axis=0), join([wanted, waiting[RESTARTS:]])
        return _State(best, outcome, *queue, state.searches + 1, state.rounds + again, improved & ~again)

    starts, zero = join([xp.zeros((RESTARTS, len(start))), others], axis=0), xp.zeros((), int)
    nothing = Subproblem.blank(start, count := len(equations.values(start)))
    blank = Outcome(np.inf, start, xp.zeros(count), 1.0, 0, np.False_)
    first = _State(nothing, blank, starts, xp.asarray(slots >= RESTARTS), zero, zero, np.False_)
    return while_loop(lambda state: (state.searches == 0) | state.waiting.any(), advance, first).best


def _beats(new: Outcome, old: Outcome) -> Array:
    """A tie goes to the earlier start, so that round-off cannot make a traced call choose differently."""
    size = namespace(old.loss).abs(old.loss)
    margin = select(size < np.inf, 10 * OPTIMALITY * (1 + size), 0.0)
    return (new.status < old.status) | ((new.status == old.status) & (new.loss < old.loss - margin))
