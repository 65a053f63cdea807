"""How much does a conclusion rest on independent censoring? Assume a copula, and vary its strength.

Data cannot tell how lifetime and censoring depend on each other, but given their copula both margins are identified.
Clayton's is P(X > s, C > t) = (S(s)^−θ + G(t)^−θ − 1)^(−1/θ), with Kendall's τ = θ/(θ + 2). So for any θ, what is
observed is a competing-risks sample, whose overall survival π has π^−θ − 1 = (S^−θ − 1) + (G^−θ − 1). Each term grows
only at its own kind of time, which gives S from the observed masses: the copula-graphic estimator.
"""

import jax.numpy as jnp
import numpy as np

import likelihoods as lk

SIZE, TRUE_THETA, AT = 200, 2.0, 1.0
rng = np.random.default_rng(0)
frailty = rng.gamma(1 / TRUE_THETA, size=SIZE)  # sharing it gives two unit exponentials Clayton's copula
life, withdrawal = np.log1p(rng.exponential(size=(2, SIZE)) / frailty) / TRUE_THETA
order = np.minimum(life, withdrawal).argsort()
time, event = np.minimum(life, withdrawal)[order], (life <= withdrawal)[order]

# Every row has its own mass, whichever kind of time it ends in. The likelihood is the same for every θ.
model = lk.model(lambda p: jnp.log(p["mass"]).sum(), {"mass": lk.simplex(np.full(SIZE, 1 / SIZE))})


def survival(theta):
    early = (time <= AT).sum()

    def copula_graphic(p):
        overall = 1 - jnp.append(0, p["mass"][:early].cumsum())
        return (1 + jnp.diff(overall**-theta) @ event[:early]) ** (-1 / theta)

    return lk.parameter(copula_graphic)


print(f"The true S({AT:g}) is {np.exp(-AT):.2f}, and the true τ is {TRUE_THETA / (TRUE_THETA + 2):.2f}.\n")
print("assumed τ  estimate   95% interval")
for tau in 0, 0.25, 0.5, 0.75:
    if tau == 0:
        found = lk.el_interval(lk.censored(time, event), lk.survival_at(AT))
    else:
        found = lk.el_interval(model, survival(2 * tau / (1 - tau)))
    print(f"{tau:>9.2f}{found.estimate:>10.2f}   {found.low:.2f} to {found.high:.2f}")
