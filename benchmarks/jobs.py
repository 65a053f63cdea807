"""Every job. A name is a function's, and then what sets the job apart from that function's others."""

from dataclasses import replace
from functools import partial
from operator import attrgetter, itemgetter
from tempfile import NamedTemporaryFile

import jax
import jax.numpy as jnp
import numpy as np

import likelihoods as lk
from benchmarks import peers, rows
from benchmarks.job import Command, Job, Peer, up_to
from benchmarks.peers import CONCENTRATION, DRAWS, REPLICATES, RESAMPLES, TIMES, early_means, emplik, prior
from benchmarks.rows import MEAN, SURVIVAL

SMALL, SMALL_AND_LARGE = (100,), (100, 100_000)
CAPPED, AT_ONE, MEDIAN = lk.restricted_mean(2), lk.survival_at(1), lk.quantile(0.5)
EXPONENTIAL = jax.random.exponential
ends, json_ends = attrgetter("low", "high"), itemgetter("low", "high")


def key():
    """Not a constant: that would start JAX before the workers are forked."""
    return jax.random.key(0)


def censoring(key, shape):
    return 2 * EXPONENTIAL(key, shape)


def statistic(*constraints, of="data"):
    return lambda r: lk.el_test(getattr(r, of), *constraints).statistic


def interval(functional, of="data"):
    return lambda r: ends(lk.el_interval(getattr(r, of), functional))


def of_first_group(answer):
    return lambda record: answer(record["groups"][0])


def conversions(r):
    mass = lk.survival_to_mass(lk.hazard_to_survival(r.hazard))
    return lk.hazard_to_mass(lk.survival_to_hazard(lk.mass_to_survival(mass))).sum(), lk.mass_to_hazard(mass).sum()


def subsurvival_round_trip(r):
    return lk.joint_to_subsurvival(*lk.subsurvival_to_joint(lk.empirical_subsurvival(r.data))).uncensored(1.0)


def on_support(log_likelihood):
    return Job(lambda r: log_likelihood(r.jumps, r.data, support=r.support), up_to(6), rows.with_support, SMALL)


def on_both_supports(log_likelihood):
    def both(jumps, data, support):
        return log_likelihood((jumps, jumps), data, support=support, censoring_support=support)

    return on_support(both)


def information(r):
    return lk.observed_information(lk.poisson_loglik, r.jumps, r.data, support=r.support).trace()


def in_file(r):
    file = NamedTemporaryFile(suffix=".csv")  # noqa: SIM115  # it lasts as long as the call that holds it
    np.savetxt(file.name, np.c_[r.time, r.event], ["%.17g", "%d"], ",", header="time,event", comments="")
    return file


def in_scipy(r):
    from scipy.stats import CensoredData  # here, or no other job would pay for importing it

    return CensoredData.right_censored(r.time, ~r.event)


def in_sksurv(r):
    return np.rec.fromarrays([r.event, r.time])


INPUT = {
    "parse": Job(lambda r: lk.parse(r.text.item().decode()).time.sum(), up_to(5), rows.notation, tied=False),
    "read": Job(lambda file: lk.read(file.name).time.sum(), up_to(5), given=in_file, tied=False),
    "read_table": Job(lambda file: lk.read_table(file.name)["time"].sum(), up_to(5), given=in_file, tied=False),
    "from_frame": Job(lambda r: lk.from_frame({"time": r.time, "event": r.event}).time.sum(), up_to(6), tied=False),
    "from_scipy": Job(lambda data: lk.from_scipy(data).time.sum(), up_to(6), given=in_scipy, tied=False),
    "from_sksurv": Job(lambda data: lk.from_sksurv(data).time.sum(), up_to(6), given=in_sksurv, tied=False),
}

CURVES = {
    "risk_table": Job(lambda r: lk.risk_table(r.data).events.sum(), up_to(7), traced=SMALL),
    "kaplan_meier": Job(
        lambda r: lk.kaplan_meier(r.data).survival(1.0),
        up_to(7),
        traced=(100, 100_000, 1_000_000),
        peers=peers.KAPLAN_MEIER,
    ),
    "nelson_aalen": Job(lambda r: lk.nelson_aalen(r.data).survival(1.0), up_to(7), traced=SMALL),
    "censoring_distribution": Job(lambda r: lk.censoring_distribution(r.data).survival(1.0), up_to(7), traced=SMALL),
    "aalen_johansen": Job(
        lambda r: lk.aalen_johansen(r.data).incidence(1, 1), up_to(6), rows.two_causes, SMALL, peers=(peers.INCIDENCE,)
    ),
    "conversions.hazard": Job(conversions, up_to(7), rows.hazards, SMALL, tied=False),
    "conversions.subsurvival": Job(subsurvival_round_trip, up_to(6), traced=SMALL),
}

LOG_LIKELIHOODS = {
    "f_form_loglik": on_support(lk.f_form_loglik),
    "binomial_loglik": on_support(lk.binomial_loglik),
    "poisson_loglik": on_support(lk.poisson_loglik),
    "joint_loglik": on_both_supports(lk.joint_loglik),
    "subsurvival_loglik": on_both_supports(lk.subsurvival_loglik),
    "continuous_loglik": Job(lambda r: lk.continuous_loglik(lambda t: t**1.5, r.data), up_to(6), traced=SMALL),
    "partial_loglik": Job(lambda r: lk.partial_loglik(r.x[:, 0], r.data), up_to(6), rows.proportional, SMALL),
    "check_stationarity": Job(
        lambda r: lk.check_stationarity(lk.kaplan_meier(data := r.data), data).log_likelihood, up_to(5), traced=SMALL
    ),
    "observed_information": Job(information, (100, 400), rows.with_support, SMALL),  # its result is n by n
    "objective": Job(lambda r: (loss := lk.objective(r.data))(loss.flat_start), up_to(5)),
}

VISITS = {
    "current_status": {"visits": 1},
    "two_visits": {"visits": 2},
    "schedule": {"visits": 10, "scheduled": True},
    "partly_exact": {"visits": 2, "exact": 0.5},
}

MAXIMA = {
    "maximize.mean": Job(lambda r: lk.maximize(r.data, CAPPED.equals(MEAN)).log_likelihood, up_to(6), traced=SMALL),
    "maximize.lbfgs": Job(
        lambda r: lk.maximize(r.data, solver="lbfgs").log_likelihood, (10_000, 100_000), traced=(10_000,), tied=False
    ),
    **{
        f"maximize.turnbull.{name}": Job(
            lambda r: lk.maximize(r.data).log_likelihood,
            up_to(6),
            partial(rows.inspected, **scheme),
            peers=(peers.TURNBULL,),
        )
        for name, scheme in VISITS.items()
    },
}

TESTS = {
    "el_test.mean": Job(
        lambda r: lk.el_test(r.data, lk.mean(lambda t: t.clip(max=2)).equals(r.value)).statistic,
        (100, 400, *up_to(7)[1:]),
        traced=SMALL_AND_LARGE,
        command=Command(f"test --restricted-mean 2 {MEAN}", of_first_group(itemgetter("statistic")), up_to(6)[::2]),
        peers=peers.ONE_MEAN,
    ),
    "el_test.two_means": Job(
        statistic(CAPPED.equals(MEAN), AT_ONE.equals(SURVIVAL)), up_to(6), peers=(peers.TWO_MEANS,)
    ),
    "el_test.hazard": Job(
        statistic(lk.hazard_integral(lambda t: t <= 1).equals(1)),
        up_to(7),
        traced=SMALL,
        command=Command("test --cumulative-hazard 1 1", of_first_group(itemgetter("statistic")), SMALL),
        peers=(peers.HAZARD,),
        data_sets={100: 3, 1_000: 20, 10_000: 3, 100_000: 3},  # emplik's time varies fourfold with the data
    ),
    "el_test.log_survival": Job(statistic(lk.log_survival_integral(lambda t: t <= 1).equals(-1)), up_to(5)),
    "el_test.median": Job(statistic(MEDIAN.equals(np.log(2))), up_to(6), traced=SMALL),
    "el_test.mean_residual_life": Job(statistic(lk.mean_residual_life(0.5, 2).equals(-np.expm1(-1.5))), up_to(5)),
    "el_test.median_residual_life": Job(statistic(lk.median_residual_life(0.5).equals(np.log(2))), up_to(5)),
    "el_test.functional": Job(
        statistic(lk.functional(lambda curve: curve.survival(1) ** 2).equals(SURVIVAL**2)), up_to(4)
    ),
    "el_test.inequality": Job(statistic(CAPPED.at_least(0.9), AT_ONE.at_most(0.4)), up_to(5)),
    "el_test.bootstrap": Job(
        lambda r: lk.el_test(r.data, CAPPED.equals(MEAN), calibration=lk.bootstrap(key(), 199)).pvalue,
        up_to(3),
        tied=False,
    ),
    "el_test.ratio": Job(statistic(lk.ratio(CAPPED).equals(1), of="samples"), up_to(5), traced=SMALL),
    "el_test.median_difference": Job(statistic(lk.difference(MEDIAN).equals(0), of="samples"), up_to(5)),
    "el_test.equal": Job(statistic(lk.equal(AT_ONE), of="samples"), up_to(5)),
    "el_test.outliving": Job(statistic(lk.outliving(1).equals(-np.expm1(-2) / 2), of="samples"), up_to(4)),
    "el_test.roc_point": Job(statistic(lk.roc_point(0.5).equals(0.5), of="samples"), up_to(5)),
    "el_test.stochastic_order": Job(statistic(lk.stochastically_larger(), of="samples"), up_to(4)),
    "el_test.incidence": Job(statistic(lk.incidence_at(1, 1).equals((1 - SURVIVAL) / 2)), up_to(5), rows.two_causes),
    "el_test.time_lost": Job(statistic(lk.time_lost(1, 1).equals(SURVIVAL / 2)), up_to(5), rows.two_causes),
    "el_test.doubly_censored": Job(
        lambda r: lk.el_test(r.data, CAPPED.equals(r.value)).statistic,
        (100, 400, 1_000, 10_000, 100_000),
        rows.doubly_censored,
        peers=(peers.DOUBLY_CENSORED_MEAN,),
    ),
}

INTERVALS = {
    "el_interval.mean": Job(
        interval(CAPPED),
        up_to(7),
        traced=SMALL_AND_LARGE,
        command=Command("interval --restricted-mean 2", of_first_group(lambda group: json_ends(group["intervals"][0]))),
        peers=(peers.MEAN_INTERVAL,),
    ),
    "el_interval.survival": Job(
        interval(AT_ONE), up_to(5), command=Command("fit --at 1", of_first_group(lambda g: json_ends(g["survival"][0])))
    ),
    "el_interval.hazard": Job(interval(lk.cumulative_hazard_at(1)), up_to(5)),
    "el_interval.median": Job(interval(MEDIAN), up_to(6), traced=SMALL),
    "el_interval.ratio": Job(interval(lk.ratio(CAPPED), "samples"), up_to(5)),
    "el_interval.median_difference": Job(interval(lk.difference(MEDIAN), "samples"), up_to(5)),
    "wald_interval": Job(lambda r: ends(lk.wald_interval(r.data, CAPPED)), up_to(6), traced=SMALL),
    "influence": Job(lambda r: lk.influence(r.data, CAPPED).std(), up_to(5)),
    "el_estimate": Job(lambda r: lk.el_estimate(r.data, lambda t, mu: t.clip(max=2) - mu, 1.0).estimate, up_to(5)),
    "el_profile": Job(lambda r: lk.el_profile(r.data, CAPPED).statistic.max(), up_to(4)),
    "el_region": Job(lambda r: lk.el_region(r.data, [CAPPED, AT_ONE]).boundary.mean(0), up_to(4)),
}

WHOLE_CURVES = {
    "el_pointwise": Job(lambda r: lk.el_pointwise(r.data).low.mean(), up_to(5)),
    "el_band": Job(lambda r: lk.el_band(r.data, key=key()).low.mean(), up_to(5)),
    "el_supremum_test": Job(
        lambda r: lk.el_supremum_test(r.samples, key=key(), resamples=RESAMPLES).statistic,
        up_to(5),
        rows.two_groups,
        peers=(peers.SUPREMUM,),
    ),
    "el_integral_test": Job(
        lambda r: lk.el_integral_test(r.samples, key=key(), resamples=RESAMPLES).statistic, up_to(4), rows.two_groups
    ),
    "logrank_test": Job(
        lambda r: lk.logrank_test(r.samples).statistic, up_to(6), rows.two_groups, SMALL, peers=peers.LOGRANK
    ),
}


def cox(r):
    return lk.cox(r.data, r.x)


def subject_test(fit):
    constraints = AT_ONE.equals(SURVIVAL), lk.coefficient("x0").equals(-0.5)
    return lk.el_test(lk.subject(fit, np.zeros(10)), *constraints).statistic


def parametric(family):
    return lambda r: attrgetter("coef", "scale", "log_likelihood")(lk.parametric(r.data, family, r.x))


OWN_WEIBULL = lk.own_hazard(lambda t, p: jnp.exp(p[0]) * t ** jnp.exp(p[1]), {"log_rate": 0.0, "log_shape": 0.0})


def own_weibull(r):
    return lk.parametric(r.data, OWN_WEIBULL).log_likelihood


def failure_time(name, method, their_test, their_estimate=None):
    """The estimate, and from it the test of all the coefficients and the interval for one."""

    def fit(r):
        return method(r.data, r.x, log_time=False)

    def test_of_all(fitted):
        found, beta = fitted
        return found.test(*found.names, value=beta[-len(found.names) :]).statistic

    estimators = (Peer(their_estimate.split("(")[0], f"emplik::{their_estimate}", up_to(3)),) if their_estimate else ()
    return {
        name: Job(lambda r: fit(r).coef, up_to(4), rows.linear, peers=estimators),
        f"{name}.test": Job(test_of_all, up_to(4), rows.linear, peers=(their_test,), given=lambda r: (fit(r), r.beta)),
        f"{name}.interval": Job(lambda found: ends(found.interval("x0")), up_to(3), rows.linear, tied=False, given=fit),
    }


REGRESSION = {
    "cox": Job(
        lambda r: attrgetter("coef", "standard_error")(cox(r)),
        up_to(6),
        rows.proportional,
        SMALL_AND_LARGE,
        Command(
            "cox --covariates " + " ".join(f"x{column}" for column in range(10)),
            lambda record: tuple(
                [each[name] for each in record["coefficients"]] for name in ("coef", "standard_error")
            ),
        ),
        peers=peers.COX,
    ),
    "cox.interval": Job(lambda fit: ends(fit.interval("x0")), up_to(5), rows.proportional, given=cox),
    "cox.subject": Job(subject_test, up_to(5), rows.proportional, given=cox),
    "parametric.weibull": Job(parametric("weibull"), up_to(6), rows.weibull, SMALL, peers=(peers.survreg("weibull"),)),
    **{
        f"parametric.{family}": Job(parametric(family), up_to(5), rows.weibull, peers=(peers.survreg(family),))
        for family in ("lognormal", "loglogistic")
    },
    "parametric.intervals": Job(
        parametric("weibull"),
        up_to(5),
        rows.weibull_intervals,
        peers=(peers.survreg("weibull", 'left, right, type = "interval2"'),),
        tied=False,
    ),
    "parametric.piecewise": Job(
        lambda r: lk.parametric(r.data, lk.piecewise_exponential([0.5, 1]), r.x).coef, up_to(5), rows.weibull
    ),
    "parametric.own_hazard": Job(own_weibull, (10_000, 100_000), tied=False),
    **failure_time(
        "buckley_james",
        partial(lk.buckley_james, martingale=False, leftover="last"),
        emplik("bjtest", "time, event, cbind(1, x), beta"),
        "BJnoint(cbind(1, x), time, event)$beta",
    ),
    **failure_time(
        "case_weighted",
        partial(lk.case_weighted, leftover="last"),
        emplik("WRegTest", "cbind(1, x), time, event, beta"),
        "WRegEst(cbind(1, x), time, event)",
    ),
    **failure_time(
        "case_weighted.median",
        partial(lk.case_weighted, quantile=0.5, leftover="last"),
        emplik("WRegTest", "cbind(1, x), time, event, beta, sign"),
        "WRegEst(cbind(1, x), time, event, LS = FALSE)",
    ),
    **failure_time(
        "rank_regression.gehan", lk.rank_regression, emplik("RankRegTest", 'time, event, x, beta[-1], "Gehan"')
    ),
    **failure_time(
        "rank_regression.logrank",
        partial(lk.rank_regression, weight="logrank"),
        emplik("RankRegTest", 'time, event, x, beta[-1], "Logrank"'),
    ),
}


def cure_model(r):
    def log_likelihood(p):
        waiting = (1 - p["cured"]) * jnp.exp(-p["rate"] * r.time)
        return jnp.log(jnp.where(r.event, p["rate"] * waiting, p["cured"] + waiting)).sum()

    return lk.model(log_likelihood, {"cured": lk.probability(0.3), "rate": lk.positive(0.5)})


def length_biased_model(r):
    """The NPMLE of lifetimes that are sampled in proportion to their length."""
    times, counts = np.unique(r.time, return_counts=True)
    return lk.model(
        lambda p: counts @ jnp.log(times * p["mass"] / (times @ p["mass"])),
        {"mass": lk.simplex(np.full(len(times), 1 / len(times)))},
        curve=lambda p: lk.step_curve(times, p["mass"]),
    )


MODELS = {
    "model.cure": Job(lambda r: ends(lk.el_interval(cure_model(r), lk.parameter("rate"))), up_to(4), tied=False),
    "model.length_biased": Job(lambda r: lk.maximize(length_biased_model(r)).log_likelihood, up_to(4), tied=False),
}


def dirichlet(r, survival=prior):
    return lk.dirichlet_posterior(r.data, survival, CONCENTRATION)


def jax_prior(t):
    return jnp.exp(-t)


def moments(posterior):
    return posterior.mean(TIMES), posterior.variance(TIMES)


def fitted_prior(r):
    def model(scale):
        return lk.dirichlet_posterior(data, lambda t: jnp.exp(-t / scale), CONCENTRATION)

    data = r.data
    return lk.empirical_bayes(model, scale=2.0).log_marginal_likelihood


def reweighted(r):
    def exponential(key, times, draws):
        return np.exp(-jax.random.gamma(key, 1.0 + len(events), (draws, 1)) / (1 + events.sum()) * times)

    # The weights degenerate unless few rows are censored.
    event = r.event | (np.arange(len(r.time)) >= 10)
    events = r.time[event]
    return lk.reweighted_posterior(lk.censored(r.time, event), exponential, [1.0], key=key()).mean


POSTERIORS = {
    "dirichlet_posterior": Job(lambda r: moments(dirichlet(r)), up_to(7)),
    "dirichlet_posterior.jax_prior": Job(lambda r: moments(dirichlet(r, jax_prior)), up_to(6), traced=SMALL),
    "dirichlet_posterior.sample": Job(
        lambda r: early_means(dirichlet(r).sample(key(), TIMES, DRAWS)), up_to(3), peers=peers.POSTERIOR_DRAWS
    ),
    "dirichlet_posterior.interval": Job(lambda r: dirichlet(r).credible_interval(1.0), up_to(5)),
    "dirichlet_posterior.band": Job(lambda r: dirichlet(r).credible_band(key(), TIMES).low, up_to(3), tied=False),
    "beta_stacy_posterior": Job(
        lambda r: moments(lk.beta_stacy_posterior(r.data, jax_prior, [20.0, 2.0], changes=[1.0])),
        up_to(6),
        traced=SMALL,
    ),
    "gamma_posterior": Job(lambda r: moments(lk.gamma_posterior(r.data, jax_prior, 8.0)), up_to(6), traced=SMALL),
    "beta_posterior": Job(
        lambda r: lk.beta_posterior(lk.censored(-(-r.time // 0.5), r.event), np.arange(1, 41), 0.4, 2.0).mean(2),
        up_to(6),
        traced=SMALL,
        tied=False,
    ),
    "dirichlet_posterior.one_time": Job(
        lambda r: tuple(lk.dirichlet_posterior(r.data, lambda t: np.exp(-t), 1.0).credible_interval(1.0)),
        up_to(5),
        command=Command(
            "posterior --at 1 --prior-mean 1", of_first_group(lambda group: json_ends(group["survival"][0]))
        ),
        tied=False,
    ),
    "empirical_bayes": Job(fitted_prior, (1_000, 10_000), tied=False),
    "posterior_of": Job(lambda r: lk.posterior_of(dirichlet(r), CAPPED, key=key()).mean, up_to(3)),
    "reweighted_posterior": Job(reweighted, up_to(4), tied=False),
}


def mean_replicate(n, key):
    return lk.el_test(lk.draw_censored(key, n, EXPONENTIAL, censoring), CAPPED.equals(MEAN)).pvalue


def mean_study(r):
    return lk.simulate(partial(mean_replicate, len(r.slots)), key(), REPLICATES).rejection_rate().estimate


def drawn(simulator, *laws, column):
    def call(r):
        return getattr(simulator(jax.random.key(r.seed), len(r.slots), *laws), column).clip(0, 2).mean()

    return Job(call, (100, 100_000, 1_000_000), rows.seed_only, SMALL, tied=False)


SIMULATION = {
    "simulate": Job(mean_study, (200,), rows.seed_only, peers=(peers.MEAN_STUDY,)),
    "draw_censored": drawn(lk.draw_censored, EXPONENTIAL, censoring, column="time"),
    "draw_competing_risks": drawn(lk.draw_competing_risks, [EXPONENTIAL, EXPONENTIAL], censoring, column="time"),
    "draw_interval_censored": drawn(lk.draw_interval_censored, EXPONENTIAL, EXPONENTIAL, 2, column="right"),
    "draw_doubly_censored": drawn(lk.draw_doubly_censored, EXPONENTIAL, 0.2, censoring, column="right"),
}


def plotted(plot, given, largest):
    """The time to put a result on fresh axes. The answer is the number of lines there."""

    def call(result):
        from matplotlib.figure import Figure

        return len(plot(*result, ax=Figure().subplots()).lines)

    return Job(call, (100, largest), given=given, tied=False)


PLOTS = {
    "plot_survival": plotted(lk.plot_survival, lambda r: [r.samples], 100_000),
    "plot_constrained": plotted(
        lk.plot_constrained, lambda r: [lk.maximize(r.data, CAPPED.equals(MEAN)), r.data], 100_000
    ),
    "plot_profile": plotted(lk.plot_profile, lambda r: [lk.el_profile(r.data, CAPPED)], 1_000),
    "plot_region": plotted(lk.plot_region, lambda r: [lk.el_region(r.data, [CAPPED, AT_ONE])], 1_000),
    "plot_posterior": plotted(lk.plot_posterior, lambda r: [dirichlet(r)], 100_000),
    "plot_convergence": plotted(lk.plot_convergence, lambda r: [r.data], 1_000),
    "plot_coefficients": replace(plotted(lk.plot_coefficients, lambda r: [cox(r)], 1_000), source=rows.proportional),
}

JOBS = INPUT | CURVES | LOG_LIKELIHOODS | MAXIMA | TESTS | INTERVALS | WHOLE_CURVES
JOBS |= REGRESSION | MODELS | POSTERIORS | SIMULATION | PLOTS

WITH_ENTRY = {
    "kaplan_meier": (),
    "el_test.mean": (peers.MEAN_WITH_ENTRY,),
    "el_interval.mean": (),
    "el_interval.median": (),
    "dirichlet_posterior": (),
}
"""The jobs that also run with delayed entry, and their peers there."""

JOBS |= {
    f"{name}.entry": replace(
        JOBS[name],
        sizes=tuple(n for n in JOBS[name].sizes if n <= 10**6),
        source=rows.delayed,
        traced=(),
        command=None,
        peers=theirs,
        tied=False,
    )
    for name, theirs in WITH_ENTRY.items()
}
