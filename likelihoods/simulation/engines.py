"""The two ways to run a chunk of replicates: as one compiled batch, or as plain calls."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from likelihoods.arrays import Array, UserFunction, check_size
from likelihoods.programs import Program
from likelihoods.randomness import Key
from likelihoods.status import ERRORS, Status

BATCH = {"cpu": 50_000}
"""About how many numbers a batch's largest array has on each device. A CPU is fastest within its cache."""
ACCELERATED_BATCH = 20_000_000
PLAIN_CHUNK = 50


class Engine(NamedTuple):
    run: Callable[[range], Any]
    chunk: int
    each: Callable[..., Iterator[Any]]
    """A parallel `map`."""


def compiled(replicate: UserFunction, key: Key, replicates: int, chunk: int | None) -> Engine:
    """Each chunk is sharded over this process's devices, and a CPU that is one device runs a chunk on each core."""
    import joblib

    program, constants, shapes = _trace(replicate, key)
    check_size("the results of all the replicates", replicates, sum(leaf.size for leaf in jax.tree.leaves(shapes)))
    devices = tuple(jax.local_devices())
    workers = joblib.cpu_count() if len(devices) == 1 and devices[0].platform == "cpu" else 1
    if chunk is None:
        fits = BATCH.get(devices[0].platform, ACCELERATED_BATCH) // max(program.largest_array, 100)
        chunk = max(1, min(fits * len(devices), -(-replicates // workers)))
    width = -(-min(chunk, replicates) // len(devices)) * len(devices)
    # Other threads do not share this one's `jax.enable_x64`, so leave them no precision to choose.
    constants, offsets = jax.device_put(constants), np.arange(width, dtype=np.uint32)
    batch = _batched(program, devices).lower(constants, key, offsets).compile()

    def run(numbers: range) -> Any:
        # A short last chunk runs on past its end, and so needs no program of its own.
        leaves = batch(constants, key, numbers.start + offsets)
        return jax.tree.unflatten(jax.tree.structure(shapes), [np.asarray(leaf)[: len(numbers)] for leaf in leaves])

    def each(run: Callable[[range], Any], chunks: list[range]) -> Iterator[Any]:
        with ThreadPoolExecutor(workers) as threads:
            yield from threads.map(run, chunks)

    return Engine(run, width, each)


def _trace(replicate: UserFunction, key: Key) -> tuple[Program, list[Array], Any]:
    try:
        traces = (Program.trace(replicate, key, differentiated=False, folded=True) for _ in range(2))
        (program, constants, shapes), again = traces
    except (TypeError, ValueError) as error:
        error.add_note("A replicate that needs concrete numbers, or a call that does, takes `simulate(jit=False)`.")
        raise
    _check_repeatable([constants, program.literals], [again[1], again[0].literals])
    if not any(jnp.issubdtype(leaf.dtype, np.inexact) for leaf in jax.tree.leaves(shapes)):
        raise ValueError(
            "a compiled replicate that fails gives NaN, which booleans and integers would hide: "
            "return the test or the interval, and use `.rejection_rate()` or `.coverage(truth)`"
        )
    return program, constants, shapes


def _check_repeatable(first: Any, second: Any) -> None:
    """Numbers from a generator of the user's own would be the same in every replicate, or in every chunk."""
    if list(map(_bits, jax.tree.leaves(first))) != list(map(_bits, jax.tree.leaves(second))):
        raise ValueError(
            "replicate gave different numbers for the same key: take all random numbers from the key, by `jax.random` "
            "or, with jit=False, by `np.random.default_rng(np.asarray(jax.random.key_data(key)))`"
        )


def _bits(leaf: Array) -> bytes:
    is_key = isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(leaf) if is_key else leaf).tobytes()


@lru_cache(maxsize=16)
def _batched(program: Program, devices: tuple[Any, ...]) -> Any:
    on_cpu = devices[0].platform == "cpu"

    def batch(constants: list[Array], key: Key, numbers: Array) -> list[Array]:
        def one(number: Array) -> list[Array]:
            return program(constants, jax.random.fold_in(key, number))

        # Two batched factorisations at once can deadlock on a CPU.
        singly = (on_cpu and program.calls_lapack) or program.draws_by_batch
        return jax.lax.map(one, numbers) if singly else jax.vmap(one)(numbers)

    if len(devices) > 1:
        # Each device then has loops of its own, and waits for no other between steps.
        shared, split = PartitionSpec(), PartitionSpec("replicates")
        mesh = Mesh(np.array(devices), ("replicates",))
        batch = jax.shard_map(batch, mesh=mesh, in_specs=(shared, shared, split), out_specs=split, check_vma=False)
    # On a CPU, further optimisation takes a third of the compile time and gains nothing.
    return jax.jit(batch, compiler_options={"xla_backend_optimization_level": 1} if on_cpu else {})


class Failure(NamedTuple):
    status: Status
    error: Exception


def plain(replicate: UserFunction, key: Key, chunk: int | None) -> Engine:
    """Plain calls, in one process for each core, on the CPU. A chunk gives an array of results and failures."""
    import joblib

    def each(run: Callable[[range], Any], chunks: list[range]) -> Iterator[Any]:
        workers = min(joblib.cpu_count(), len(chunks))
        # Plain calls run on NumPy, and each process that opened a GPU would claim most of its memory.
        settings = jax.config.values | {"jax_platforms": "cpu", "jax_platform_name": "", "jax_default_device": None}
        parallel = joblib.Parallel(workers, "loky", "generator", initializer=_configure, initargs=(settings,))
        return parallel(map(joblib.delayed(run), chunks))

    trials = [*_call_each(replicate, key, [0, 0])]
    _check_repeatable(*(trial.status if isinstance(trial, Failure) else trial for trial in trials))
    return Engine(partial(_call_each, replicate, key), chunk or PLAIN_CHUNK, each)


def _configure(settings: dict[str, Any]) -> None:
    """Give a new process the caller's `jax.config`, on which precision and random numbers depend."""
    for name, own in jax.config.values.items():
        if settings.get(name, own) != own:
            jax.config.update(name, settings[name])


def _call_each(replicate: UserFunction, key: Key, numbers: Sequence[int]) -> np.ndarray:
    outcomes = np.empty(len(numbers), object)
    for index, number in enumerate(numbers):
        try:
            outcomes[index] = jax.tree.map(np.asarray, replicate(jax.random.fold_in(key, number)))
        except tuple(ERRORS.values()) as error:
            outcomes[index] = Failure(next(code for code, kind in ERRORS.items() if isinstance(error, kind)), error)
    return outcomes
