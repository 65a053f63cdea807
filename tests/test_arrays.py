import inspect

import jax
import numpy as np

import likelihoods as lk
from likelihoods.arrays import pytree, when


def of_a_new_class(length):
    @pytree
    class Repeated:
        value: float

        def result(self):
            return self.value * np.ones(length)

    return Repeated(1.0)


def test_classes_with_the_same_fields_have_different_structures():
    assert jax.tree.structure(of_a_new_class(1)) != jax.tree.structure(of_a_new_class(1))


def test_classes_with_the_same_fields_never_share_a_traced_program():
    # JAX's caches compare a few bits of a hash before they trust equality, so only some pairs would meet.
    result, lengths = jax.jit(lambda each: each.result()), list(range(300))
    assert [result.eval_shape(of_a_new_class(length)).size for length in lengths] == lengths


def test_a_nested_batch_skips_rare_work_unless_a_member_needs_it():
    calls = []

    def rare(x):
        jax.debug.callback(lambda: calls.append(None))
        return -x

    batch = jax.jit(jax.vmap(jax.vmap(lambda x: when(x < 0, lambda: rare(x), x))))
    for x, needed in ([[1.0, 2], [3, 4]], 0), ([[1.0, 2], [-3, 4]], 1):
        assert (batch(np.array(x)) == np.abs(x)).all()
        jax.effects_barrier()
        assert len(calls) == needed


def test_help_prints_arrays_by_name():
    assert str(inspect.signature(lk.Curve.survival)) == "(self, t: ArrayLike) -> Array"
    for name in lk.__all__:
        if inspect.isfunction(function := getattr(lk, name)):
            assert "numpy._typing" not in str(inspect.signature(function)), name
