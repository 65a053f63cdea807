"""Two models of dependent censoring that no data can tell apart, although their lifetimes differ.

In both, a subject is followed until an event, at the rate 1, or a withdrawal, at the rate 1. They differ only in
what is never seen: those who withdraw are about to fail in one model, and have recovered in the other. So they
share the sub-survival functions U₁(t) = U₀(t) = exp(−2t)/2. Kaplan-Meier estimates a third curve, exp(−t), which
independent censoring would imply. Only Peterson's bounds hold for all three.
"""

import numpy as np

import likelihoods as lk

SIZE = 200_000
TIMES = np.array([0.25, 0.5, 1.0, 2.0])
rng = np.random.default_rng(0)


def draw(remaining_life):
    """Lifetimes, and what is seen of them, if a subject who withdraws has this mean time left."""
    event, withdrawal = rng.exponential(1, (2, SIZE))
    life = np.where(event <= withdrawal, event, withdrawal + rng.exponential(remaining_life, SIZE))
    return life, lk.censored(np.minimum(life, withdrawal), life <= withdrawal)


def show(label, values):
    print(f"{label:<24}" + "".join(f"{value:>7.2f}" for value in values))


show("t", TIMES)
for name, remaining_life in ("The sick withdraw", 0.1), ("The recovered withdraw", 10.0):
    life, data = draw(remaining_life)
    observed = lk.empirical_subsurvival(data)
    low, high = observed.peterson_bounds(TIMES)
    print(f"\n{name}")
    show("  U₁(t)", observed.uncensored(TIMES))
    show("  U₀(t)", observed.censored(TIMES))
    show("  Kaplan-Meier", lk.kaplan_meier(data).survival(TIMES))
    show("  Peterson's lower bound", low)
    show("  true S(t), unseen", (life[:, None] > TIMES).mean(axis=0))
    show("  Peterson's upper bound", high)

print("\nEvery row that data can give is the same in both, to within sampling error. The true S(t) is not.")
