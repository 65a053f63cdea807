import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.stats import chi2

import likelihoods as lk
from likelihoods.models import maximum
from likelihoods.models import user as own
from tests.samples import draw, leukemia

CUTOFF = chi2.ppf(0.95, 1)
Q = lk.parameter("q")


def coin(heads, tosses=20):
    return lk.model(
        lambda p: heads * jnp.log(p["q"]) + (tosses - heads) * jnp.log1p(-p["q"]), {"q": lk.probability(0.5)}
    )


def binomial_ratio(heads, q, tosses=20):
    return 2 * sum(k * np.log(k / tosses / p) for k, p in ((heads, q), (tosses - heads, 1 - q)) if k)


@pytest.mark.parametrize("heads", [0, 1, 7, 20])
def test_a_coin_has_the_binomial_likelihood_ratio(heads):
    model, share = coin(heads), heads / 20
    assert lk.maximize(model).parameters["q"] == pytest.approx(share, abs=1e-12)
    assert lk.el_test(model, Q.equals(0.3)).statistic == pytest.approx(binomial_ratio(heads, 0.3))
    ends = [
        edge
        if share == edge
        else brentq(lambda q: binomial_ratio(heads, q) - CUTOFF, abs(edge - 1e-9), share + 1e-12 * (2 * edge - 1))
        for edge in (0, 1)
    ]
    interval = lk.el_interval(model, Q)
    np.testing.assert_allclose([interval.low, interval.high], ends, atol=1e-9)


@pytest.mark.parametrize("value", [-0.1, 0.0, 1.0, 1.5])
def test_a_value_with_no_likelihood_is_infeasible(value):
    test = lk.el_test(coin(7), Q.equals(value))
    assert (test.statistic, test.pvalue, test.feasible) == (np.inf, 0, False)
    assert np.isnan(test.fit.parameters["q"])


def f_form(data):
    """The nonparametric likelihood as a user would write it, with a mass at every time."""
    time, row = np.unique(data.time, return_inverse=True)

    def log_likelihood(p):
        beyond = jnp.cumsum(p["mass"][::-1])[::-1]
        return jnp.log(jnp.where(data.event, p["mass"][row], beyond[row + 1])).sum()

    start = lk.simplex(np.full(len(time) + 1, 1 / (len(time) + 1)))
    return lk.model(log_likelihood, {"mass": start}, curve=lambda p: lk.step_curve(time, p["mass"][:-1]))


@pytest.mark.parametrize("dense", [300, 0])
def test_the_f_form_written_by_hand_gives_the_built_in_answers(dense, monkeypatch):
    monkeypatch.setattr(own, "DENSE", dense)
    data = leukemia(1)
    model, times, survival = f_form(data), np.unique(data.time), lk.survival_at(20)
    np.testing.assert_allclose(
        lk.maximize(model).curve.survival(times), lk.kaplan_meier(data).survival(times), atol=1e-9
    )
    assert lk.wald_interval(model, survival).standard_error == pytest.approx(
        lk.wald_interval(data, survival).standard_error
    )
    for hypothesis in [lk.restricted_mean(23).equals(15)], [survival.at_least(0.8), lk.survival_at(34.5).equals(0.1)]:
        mine, built_in = lk.el_test(model, *hypothesis), lk.el_test(data, *hypothesis, support=times)
        assert (mine.statistic, mine.df) == pytest.approx((built_in.statistic, built_in.df))
    for functional in lk.survival_at(34.5), lk.quantile(0.25):
        mine, built_in = lk.el_interval(model, functional), lk.el_interval(data, functional, support=times)
        assert (mine.low, mine.high) == pytest.approx((built_in.low, built_in.high))


def test_mass_can_move_past_a_last_event():
    counts = np.array([3, 4, 5, 0.0])
    model = lk.model(
        lambda p: counts @ jnp.log(p["mass"]),
        {"mass": lk.simplex(np.full(4, 0.25))},
        curve=lambda p: lk.step_curve([1, 2, 3], p["mass"][:3]),
    )
    assert lk.el_interval(model, lk.survival_at(3)).high == pytest.approx(1 - np.exp(-CUTOFF / 24))
    assert "mass: 0.25" in str(lk.maximize(model))


@pytest.mark.parametrize("unit", [1e-8, 1e-7, 1e-3, 1e3, 1e6, 1e8])
@pytest.mark.parametrize("in_logs", [False, True])
def test_a_normal_sample_of_any_scale_is_fitted_from_the_standard_one(unit, in_logs):
    def log_likelihood(p):
        log_sd = p["spread"] if in_logs else jnp.log(p["spread"])
        return -30 * log_sd - ((y - p["mean"]) ** 2).sum() / 2 * jnp.exp(-2 * log_sd)

    for y in np.random.default_rng(0).normal(3, 1, (4, 30)) * unit:
        model = lk.model(log_likelihood, {"mean": 0.0, "spread": 0.0 if in_logs else lk.positive(1.0)})
        high = lk.el_interval(model, lk.parameter("mean")).high
        assert (high - y.mean()) / y.std() == pytest.approx(np.expm1(CUTOFF / 30) ** 0.5)


def poisson_regression(x, count, start=0.0):
    return lk.model(
        lambda p: count @ (x @ p["beta"]) - jnp.exp(x @ p["beta"]).sum(), {"beta": np.full(x.shape[1], start)}
    )


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_two_rates_have_the_same_test_in_any_unit(unit):
    x, count = np.array([[1, 0], [1, unit]]), np.array([10.0, 25])
    model, slope = poisson_regression(x, count), lk.parameter(lambda p: p["beta"][1])
    assert lk.el_test(model, slope.equals(0)).statistic == pytest.approx(2 * count @ np.log(count / count.mean()))
    wald = lk.wald_interval(model, slope)
    assert (wald.estimate * unit, wald.standard_error * unit) == pytest.approx((np.log(2.5), (1 / count).sum() ** 0.5))


def test_rates_of_many_sizes_take_few_steps():
    counts = 10.0 ** np.arange(8)
    fit = lk.maximize(lk.model(lambda p: counts @ jnp.log(p["r"]) - p["r"].sum(), {"r": lk.positive(np.ones(8))}))
    assert fit.parameters["r"] == pytest.approx(counts)
    assert fit.steps <= 10


@pytest.mark.parametrize("start", [-15.0, 5.0, 15.0])
def test_a_start_with_a_huge_curvature_is_no_sign_of_a_runaway(start):
    x, count = np.array([[1, 0], [1, 2.0]]), np.array([10.0, 25])
    assert np.exp(x @ lk.maximize(poisson_regression(x, count, start)).parameters["beta"]) == pytest.approx(count)


def test_proportional_hazards_with_a_jump_for_each_event_is_cox_without_a_matrix():
    time, event = draw(900, 0)
    order, x = time.argsort(), np.random.default_rng(0).normal(size=(900, 2)) * [1, 50]
    time, event = time[order], event[order]
    passed = event.cumsum()

    def log_likelihood(p):
        risk = x @ p["beta"]
        return jnp.log(p["jumps"]).sum() + risk @ event - jnp.append(0, p["jumps"].cumsum())[passed] @ jnp.exp(risk)

    model = lk.model(log_likelihood, {"beta": np.zeros(2), "jumps": lk.positive(np.full(event.sum(), 0.1))})
    assert event.sum() > own.DENSE
    fit, first = lk.cox(lk.censored(time, event), x), lk.parameter(lambda p: p["beta"][0])
    np.testing.assert_allclose(lk.maximize(model).parameters["beta"], fit.coef, rtol=1e-7)
    np.testing.assert_allclose(
        lk.wald_interval(model, lk.parameter("beta")).standard_error, fit.standard_error, rtol=1e-7
    )
    interval, expected = lk.el_interval(model, first), fit.interval(0)
    assert (interval.low, interval.high) == pytest.approx((expected.low, expected.high))


@pytest.mark.parametrize("seed", range(6))
def test_a_mixture_meets_the_optimality_conditions_with_exact_zeros(seed):
    rng = np.random.default_rng(seed)
    density = np.exp(-((rng.normal([0, 3], 1, (25, 2)).reshape(-1, 1) - np.linspace(-4, 7, 12)) ** 2) / 2)
    model = lk.model(lambda p: jnp.log(density @ p["share"]).sum(), {"share": lk.simplex(np.full(12, 1 / 12))})
    share = lk.maximize(model).parameters["share"]
    gradient = (1 / (density @ share)) @ density / 50
    assert (share == 0).any()
    np.testing.assert_allclose(gradient[share > 0], 1, atol=1e-8)
    assert gradient.max() < 1 + 1e-8

    def loss(share):
        return -np.log(density @ share).sum()

    means = [{"type": "eq", "fun": lambda share: [share.sum() - 1, share @ np.arange(12) - 6.8]}]
    found = minimize(loss, np.full(12, 1 / 12), method="SLSQP", bounds=[(0, 1)] * 12, constraints=means, tol=1e-13)
    test = lk.el_test(model, lk.parameter(lambda p: p["share"] @ np.arange(12)).equals(6.8))
    assert test.statistic == pytest.approx(2 * (found.fun - loss(share)), abs=1e-6)


@pytest.mark.parametrize("steps", [3, 200])
@pytest.mark.parametrize("seed", range(3))
def test_a_fine_mixture_has_intervals_that_meet_the_optimality_conditions(seed, steps, monkeypatch):
    monkeypatch.setattr(maximum, "APPROACH", maximum.APPROACH._replace(steps=steps))
    grid = np.linspace(-3, 6, 40)
    density = np.exp(-((np.random.default_rng(seed).normal([0, 3], 1, (50, 2)).reshape(-1, 1) - grid) ** 2) / 2)
    model = lk.model(lambda p: jnp.log(density @ p["share"]).sum(), {"share": lk.simplex(np.full(40, 1 / 40))})
    mean, best = lk.parameter(lambda p: p["share"] @ grid), lk.maximize(model).parameters["share"]
    assert ((1 / (density @ best)) @ density).max() == pytest.approx(100)
    high = lk.el_interval(model, mean).high
    fit = lk.maximize(model, mean.equals(high))
    fitted = density @ fit.parameters["share"]
    assert 2 * np.log(density @ best / fitted).sum() == pytest.approx(CUTOFF)
    assert ((1 / fitted) @ density + fit.multipliers * (grid - high)).max() == pytest.approx(100)


def two_means(first, second):
    return lk.model(
        lambda p: -((p["a"] - first) ** 2 + (p["b"] - second) ** 2) / 2, {"a": lk.positive(1.0), "b": lk.positive(1.0)}
    )


def test_a_hypothesis_on_the_boundary_has_half_the_tail_or_is_refused():
    a, b = lk.parameter("a"), lk.parameter("b")
    test = lk.el_test(two_means(1.5, 3), a.equals(0))
    assert (test.statistic, test.pvalue) == pytest.approx((2.25, chi2.sf(2.25, 1) / 2))
    assert lk.el_test(two_means(-1, 3), a.equals(0)).pvalue == 1
    assert lk.el_test(two_means(1.5, 3), a.equals(0.5)).pvalue == pytest.approx(chi2.sf(1, 1))
    with pytest.raises(lk.UnidentifiedError, match="boundary"):
        lk.el_test(two_means(1.5, 3), a.equals(0), b.equals(2))
    with pytest.raises(lk.UnidentifiedError, match="boundary"):
        lk.wald_interval(two_means(-1, 3), a)


X, Y = np.array([-2.0, -1, 1, 2]), np.array([0, 0, 1, 1])
FAULTS = {
    "is nan at the start": (lambda p: jnp.log(p["a"]), {"a": -1.0}),
    "gradient in 'a' is not finite": (lambda p: jnp.sqrt(p["a"]) - p["b"] ** 2, {"a": 0.0, "b": 1.0}),
    "one number": (lambda p: p["a"] * X, {"a": 0.0}),
    "not None": (lambda p: None, {"a": 0.0}),
    "of masks": (lambda p: p["a"][p["a"] > 0].sum(), {"a": np.ones(2)}),
    "no second derivative": (lambda p: jax.scipy.special.gammainc(p["a"], 1.0), {"a": 1.0}),
    "jax.numpy": (lambda p: np.exp(p["a"]), {"a": 0.0}),
    "'q' must be strictly between": (lambda p: p["q"], {"q": lk.probability(1.0)}),
    "'s' must be above zero, and add up": (lambda p: p["s"][0], {"s": lk.simplex([0.5, 0.6])}),
    "no maximum.*'slope'": (lambda p: Y @ X * p["slope"] - jnp.logaddexp(0, X * p["slope"]).sum(), {"slope": 0.0}),
    "no maximum.*'a' runs": (lambda p: p["a"] - (p["b"] - 1) ** 2, {"a": 0.0, "b": 0.0}),
    "no maximum.*'sd'": (
        lambda p: -jnp.log(p["sd"]) - ((p["m"] - 1) / p["sd"]) ** 2,
        {"m": 0.0, "sd": lk.positive(1.0)},
    ),
    "no maximum.*'mean'": (lambda p: -5 / p["mean"], {"mean": lk.positive(1.0)}),
    "not determine 'b':": (lambda p: -((p["a"] - 1) ** 2), {"a": 0.0, "b": 0.0}),
    "not determine 'a' and 'b':": (
        lambda p: -((p["a"] + p["b"] - 1) ** 2) - p["c"] ** 2,
        {"a": 0.0, "b": 0.0, "c": 1.0},
    ),
    "not determine 'r' and 's':": (
        lambda p: 4 * jnp.log(p["r"] * p["s"]) - p["r"] * p["s"],
        {"r": lk.positive(1.0), "s": lk.positive(3.0)},
    ),
    "not determine 'a':": (lambda p: p["a"] ** 2 - p["a"] ** 4 - p["b"] ** 2, {"a": 0.0, "b": 1.0}),
}


@pytest.mark.parametrize("dense", [300, 0])
@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_model_is_named(message, dense, monkeypatch):
    monkeypatch.setattr(own, "DENSE", dense)
    with pytest.raises(ValueError, match=message):
        lk.maximize(lk.model(*FAULTS[message]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lk.el_interval(coin(7), lk.survival_at(1)), "has none"),
        (lambda: lk.el_interval(coin(7), lk.parameter("p")), "no parameter 'p'"),
        (lambda: lk.el_interval(leukemia(), Q), "needs a `model`"),
        (lambda: lk.el_interval([coin(7), coin(8)], Q), "cannot be listed"),
        (lambda: lk.el_interval(coin(7), Q, form="poisson"), "own likelihood"),
        (lambda: lk.el_interval(coin(7), Q, calibration=lk.bootstrap(0)), "bootstrap"),
        (lambda: lk.maximize(coin(7), solver="lbfgs"), "a model's"),
        (lambda: lk.maximize(coin(7), start=0.3), "start"),
        (lambda: lk.el_interval(coin(7), lk.parameter(lambda p: np.exp(p["q"]))), "parameter.* must use `jax.numpy`"),
        (lambda: lk.maximize(coin(7), penalty=3), "penalty must be a function"),
        (lambda: lk.maximize(coin(7), penalty=lambda p: p["q"] * X), "penalty must return one number"),
        (lambda: lk.el_interval(f_form(leukemia(2)), lk.survival_at(24)), "past the last"),
        (lambda: lk.el_test(f_form(leukemia(2)), lk.mean().equals(5)), "leftover"),
        (lambda: lk.maximize(coin(7)).curve, "parameters"),
        (lambda: lk.kaplan_meier(coin(7)), "a model's"),
    ],
)
def test_what_a_model_does_not_take_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_interval_is_infinite_where_the_likelihood_levels_off():
    model = lk.model(lambda p: jnp.exp(-(p["a"] ** 2)) - jnp.logaddexp(0, -5 * p["a"] - 10), {"a": 0.5})
    interval = lk.el_interval(model, lk.parameter("a"))
    assert (-2.5 < interval.low < -1.5, interval.high) == (True, np.inf)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_ratio_is_unbounded_if_its_denominator_may_be_zero(sign):
    model = lk.model(lambda p: -((p["a"] - 1) ** 2 + (p["b"] - 5 * sign) ** 2) / 2, {"a": 0.0, "b": 0.0})
    interval = lk.el_interval(model, lk.parameter("b") / lk.parameter("a"))
    assert (interval.low, interval.high, interval.connected) == (-np.inf, np.inf, False)
    for fieller in sign * np.roots([1 - CUTOFF, -10, 25 - CUTOFF]):
        test = lk.el_test(model, (lk.parameter("b") / lk.parameter("a")).equals(fieller))
        assert test.statistic == pytest.approx(CUTOFF)


@pytest.mark.parametrize("seed", range(0, 24, 3))
def test_separation_is_refused_at_any_scale(seed):
    def log_likelihood(p):
        return (y * (x @ p["beta"]) - jnp.logaddexp(0, x @ p["beta"])).sum()

    rng = np.random.default_rng(seed)
    x, _ = np.c_[np.ones(30), rng.normal(size=30), np.arange(30) < 4], rng.random(30)
    x, y = x * 10.0 ** rng.integers(-3, 4, 3), x[:, 1] > 0.3
    with pytest.raises(lk.UnidentifiedError, match="'beta'"):
        lk.maximize(lk.model(log_likelihood, {"beta": np.zeros(3)}))


def test_the_logarithm_of_a_parameter_that_may_be_zero_has_no_lower_limit():
    interval = lk.el_interval(two_means(1, 3), lk.parameter(lambda p: jnp.log(p["a"])))
    assert (interval.low, interval.high) == pytest.approx((-np.inf, np.log(1 + CUTOFF**0.5)))


def test_a_penalty_is_left_out_of_the_log_likelihood():
    model, penalty = two_means(3, 6), lambda p: p["a"] ** 2 + p["b"] ** 2
    fit = lk.maximize(model, lk.parameter("b").at_most(1.5), penalty=penalty)
    assert (fit.parameters["a"], fit.parameters["b"]) == pytest.approx((1, 1.5))
    assert fit.log_likelihood == pytest.approx(-(2**2 + 4.5**2) / 2)
    assert "parameter" in str(fit)


def test_profiles_and_regions_of_a_normal_model_are_quadratic_and_can_be_pickled():
    model, pair = two_means(10, 20), [lk.parameter("a"), lk.parameter("b")]
    np.testing.assert_allclose(lk.el_profile(model, pair[0], [8, 10, 13]).statistic, [4, 0, 9], atol=1e-9)
    region = pickle.loads(pickle.dumps(lk.el_region(model, pair, vertices=6)))
    np.testing.assert_allclose(((region.boundary - [10, 20]) ** 2).sum(axis=1), chi2.ppf(0.95, 2))
    assert region.contains([[11, 21], [13, 20]]).tolist() == [True, False]


def test_a_model_keeps_the_data_that_it_was_made_with():
    data = np.array([1.0, 2, 6])
    model = lk.model(lambda p: -((data - p["m"]) ** 2).sum(), {"m": 0.0})
    data += 10
    assert lk.maximize(model).parameters["m"] == pytest.approx(3)


def test_a_batch_has_the_plain_answers_and_their_derivatives():
    def statistic(heads):
        test = lk.el_test(coin(heads), Q.equals(0.3))
        return test.statistic, test.status

    heads = np.array([0.0, 7, 12, -3])
    (found, status), slope = jax.jit(jax.vmap(jax.value_and_grad(statistic, has_aux=True)))(heads)
    assert status.tolist() == [lk.Status.OK] * 3 + [lk.Status.UNIDENTIFIED]
    np.testing.assert_allclose(found, [*(binomial_ratio(k, 0.3) for k in heads[:3]), np.nan])
    np.testing.assert_allclose(slope[1:3], 2 * np.log(heads[1:3] / (20 - heads[1:3]) * 0.7 / 0.3))


@pytest.mark.parametrize("family", ["efron", "breslow", "weibull", "loglogistic"])
def test_a_regression_stands_for_its_model(family):
    time, event = draw(60, 1, ties=True)
    data, (a, b) = lk.censored(time, event), np.random.default_rng(0).normal(size=(2, 60)) * [[1], [30]]

    def fit(**columns):
        return (
            lk.cox(data, columns, ties=family)
            if family in ("efron", "breslow")
            else lk.parametric(data, family, columns)
        )

    both, contrast = fit(a=a, b=b), lk.coefficient("a") - lk.coefficient("b")
    expected = 2 * (both.log_likelihood - fit(total=a + b).log_likelihood)
    assert lk.el_test(both, contrast.equals(0)).statistic == pytest.approx(expected)
    interval, known = lk.el_interval(both, lk.coefficient("b")), both.interval("b")
    assert (interval.low, interval.high) == pytest.approx((known.low, known.high))
    assert lk.maximize(both, lk.coefficient("a").at_least(2)).parameters["a"] == pytest.approx(2)
    with pytest.raises(ValueError, match="has none"):
        lk.el_interval(both, lk.survival_at(1))


def test_a_maximum_in_closed_form_takes_the_place_of_the_search():
    counts = np.array([3.0, 0.0, 7.0, 2.0])

    def multinomial(**options):
        start = {"p": lk.simplex([0.97, 0.01, 0.01, 0.01])}
        return lk.model(lambda p: counts @ jnp.log(p["p"]), start, **options)

    searched, known, wrong = (
        multinomial(maximum=own) for own in (None, {"p": counts / 12}, {"p": [0.3, 0.1, 0.5, 0.1]})
    )
    assert lk.maximize(known).steps <= 1 < lk.maximize(searched).steps
    for model in (known, wrong):
        np.testing.assert_allclose(lk.maximize(model).parameters["p"], counts / 12, atol=1e-10)
    empty = lk.el_interval(known, lk.parameter(lambda p: p["p"][1]))
    np.testing.assert_allclose([empty.low, empty.high], [0, 1 - np.exp(-chi2.isf(0.05, 1) / 24)], atol=1e-9)
    with pytest.raises(ValueError, match="maximum is outside the domain of 'p'"):
        multinomial(maximum={"p": counts})
    with pytest.raises(ValueError, match="maximum must be a dict with the parameters' names and shapes"):
        multinomial(maximum={"q": counts / 12})


def test_a_structured_solve_fits_what_the_diagonal_cannot():
    """The steps of a random walk are observed, so the information in its levels is tridiagonal and ill-conditioned."""
    steps = np.random.default_rng(0).normal(size=5000)

    def log_likelihood(p):
        return -((jnp.diff(p["level"], prepend=0) - steps) ** 2).sum() / 2 + 3 * jnp.log(p["q"]) + jnp.log1p(-p["q"])

    def solve(p, score):
        return {"level": score["level"][::-1].cumsum()[::-1].cumsum(), "q": score["q"] * p["q"] * (1 - p["q"]) / 4}

    walk = lk.model(log_likelihood, {"level": np.zeros(5000), "q": lk.probability(0.5)}, solve=solve)
    last = lk.wald_interval(walk, lk.parameter(lambda p: p["level"][-1]))
    np.testing.assert_allclose([last.estimate, last.standard_error], [steps.sum(), 5000**0.5], rtol=1e-8)
    assert lk.maximize(walk).parameters["q"] == pytest.approx(0.75)


def test_a_subclass_with_rows_gets_the_bootstrap_and_influence():
    class Exponential(lk.Model):
        def __init__(self, time, weights):
            self.time, self.weights = time, weights

        def maximum(self):
            events, exposure = self.weights.sum(), self.weights @ self.time
            start, known = {"rate": lk.positive(1.0)}, {"rate": events / exposure}
            return lk.model(
                lambda p: events * jnp.log(p["rate"]) - exposure * p["rate"], start, maximum=known
            ).maximum()

        def row_weights(self, caller):
            return [self.weights]

        def reweighted(self, weights):
            return Exponential(self.time, *weights)

    time, rate = np.array([1.0, 2.0, 4.0, 9.0]), lk.parameter("rate")
    model = Exponential(time, np.ones(4))
    np.testing.assert_allclose(lk.influence(model, rate), (16 - 4 * time) / 16**2, atol=1e-12)
    test = lk.el_test(model, rate.equals(0.5), calibration=lk.bootstrap(jax.random.key(0), 9))
    assert test.statistic == pytest.approx(8 * (1 - np.log(2)))
    assert test.resampled.shape == (9,)
    assert np.ptp(test.resampled) > 0


def test_a_hypothesis_that_beats_the_estimate_shows_it_to_be_local():
    two_peaks = lk.model(lambda p: -((p["a"] ** 2 - 1) ** 2) + p["a"] / 2, {"a": -1.2})
    assert not lk.maximize(two_peaks).is_global
    with pytest.raises(lk.ConvergenceError, match="only a local maximum"):
        lk.el_test(two_peaks, lk.parameter("a").equals(1.0))


class Wrapped(lk.Model):
    def __init__(self, found):
        self.found = found

    def maximum(self):
        return self.found


def test_a_subclass_is_refused_what_its_model_is():
    with pytest.raises(ValueError, match="leftover"):
        lk.el_interval(Wrapped(f_form(leukemia(2)).maximum()), lk.mean())


def test_a_maximum_that_is_none_is_named():
    with pytest.raises(ValueError, match="must return a `Maximum`"):
        lk.el_interval(Wrapped(coin(7)), Q)
    with pytest.raises(ValueError, match="is -inf at `maximum`"):
        lk.model(coin(7).log_likelihood, {"q": lk.probability(0.5)}, maximum={"q": 0.0})


def test_a_failure_may_be_the_fault_of_solve(monkeypatch):
    monkeypatch.setattr(own, "DENSE", 0)
    wrong = lk.model(lambda p: -((p["a"] - X) ** 2).sum(), {"a": np.ones(4)}, solve=lambda p, s: {"a": np.nan * s["a"]})
    with pytest.raises((lk.ConvergenceError, lk.UnidentifiedError), match="`solve`"):
        lk.maximize(wrong)
