"""Running a user's replicate many times."""

import pickle
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from likelihoods.arrays import UserFunction, check_size
from likelihoods.randomness import Key, as_key, check_count, seed_of
from likelihoods.replicates import in_chunks
from likelihoods.simulation import engines
from likelihoods.simulation.engines import Failure
from likelihoods.simulation.results import Simulation, is_result, statuses
from likelihoods.status import refuse_traced


def simulate(
    replicate: UserFunction, key: Key, replicates: int, *, chunk: int | None = None, jit: bool = True
) -> Simulation:
    """Call `replicate(jax.random.fold_in(key, i))` for each i below `replicates`, on all cores, devices and machines.

    It may return any pytree of arrays, such as a test or a dict of intervals. The replicates run as compiled
    batches of `chunk`, by default as many as suit the device. With `jit=False` they are plain calls, which any
    function takes, and one that raises `ValueError` or `ConvergenceError` gives NaN and a status.

    >>> import jax
    >>> def replicate(key):
    ...     return lk.wald_interval(lk.draw_censored(key, 50, jax.random.exponential), lk.mean())
    >>> coverage = simulate(replicate, jax.random.key(0), 1000).coverage(1.0)
    >>> print(f"{coverage.estimate:.3f} ± {coverage.standard_error:.3f}")
    0.918 ± 0.009
    """
    if not callable(replicate):
        raise ValueError(f"replicate must be a function of a key, not {replicate!r}")
    refuse_traced("simulate", seed_of(key))
    key, replicates = as_key(key), check_count("replicates", replicates)
    chunk = None if chunk is None else check_count("chunk", chunk)
    if replicates < jax.process_count():
        raise ValueError(f"{replicates} replicates are too few for {jax.process_count()} processes")

    first, stop = ((jax.process_index() + end) * replicates // jax.process_count() for end in (0, 1))
    engine = engines.compiled(replicate, key, replicates, chunk) if jit else engines.plain(replicate, key, chunk)
    results = _from_all_processes(in_chunks(engine.run, range(first, stop), engine.chunk, engine.each))
    return Simulation(results, statuses(results, replicates)) if jit else _stacked(results)


def _from_all_processes(results: Any) -> Any:
    if jax.process_count() == 1:
        return results
    from jax.experimental.multihost_utils import process_allgather

    # As bytes, since the shares differ in length, and plain calls' results are objects.
    own = np.frombuffer(pickle.dumps(results), np.uint8)
    shares = process_allgather(np.pad(own, (0, process_allgather(np.array(len(own))).max() - len(own))))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *(pickle.loads(share.tobytes()) for share in shares))


def _stacked(outcomes: np.ndarray) -> Simulation:
    """Plain calls' results as one, in which all of a replicate that raised is NaN."""
    failed = np.array([isinstance(outcome, Failure) for outcome in outcomes])
    if failed.all():
        outcomes[0].error.add_note(f"All {len(outcomes):,} replicates failed. This is the error of the first.")
        raise outcomes[0].error
    example = outcomes[failed.argmin()]
    check_size("the results of all the replicates", len(outcomes), sum(map(np.size, jax.tree.leaves(example))))

    def blank(failure: Failure) -> Any:
        empty = jax.tree.map(lambda leaf: np.full_like(leaf, np.nan if leaf.dtype.kind == "f" else 0), example)
        return jax.tree.map(
            lambda part: replace(part, status=np.array(failure.status)) if is_result(part) else part,
            empty,
            is_leaf=is_result,
        )

    parts = [blank(each) if bad else each for each, bad in zip(outcomes, failed, strict=True)]
    if len(set(map(jax.tree.structure, parts))) > 1:
        raise ValueError(
            "the replicates' results differ in structure, as whole fits may: return `.coef` or an interval"
        )
    results = jax.tree.map(_stack, *parts)
    status = statuses(results, len(outcomes))
    status[failed] = [failure.status for failure in outcomes[failed]]
    return Simulation(results, status)


def _stack(*leaves: np.ndarray) -> np.ndarray:
    """Arrays such as a curve's differ in length between replicates, and then stay apart in an array of objects."""
    if len({leaf.shape for leaf in leaves}) == 1:
        return np.stack(leaves)
    return np.fromiter(leaves, object, len(leaves))
