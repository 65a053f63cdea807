"""Kaplan-Meier and tests of means, warm and from raw arrays to the answer, beside their peers.

python -m benchmarks.core
"""

import numpy as np
from lifelines import KaplanMeierFitter
from statsmodels.duration.survfunc import SurvfuncRight

import likelihoods as lk
from benchmarks.harness import Timing, draw, heading, report, time_python, time_r

MEAN, SURVIVAL = 1 - np.exp(-2), np.exp(-1)
"""The true mean of min(t, 2), and the true S(1)."""

ONE = f"fun = function(t) pmin(t, 2), mu = {MEAN}"
TWO = f"fun = function(t) cbind(pmin(t, 2), t > 1), mu = c({MEAN}, {SURVIVAL})"
KMC = f"kmc::kmc.solve(time, event, list(function(t) pmin(t, 2) - {MEAN}), em.boost = FALSE)"


def statsmodels(time: np.ndarray, event: np.ndarray) -> Timing:
    def job() -> float:
        curve = SurvfuncRight(time, event)
        return curve.surv_prob[np.searchsorted(curve.surv_times, 1.0) - 1]

    return time_python(job)


def kaplan_meier(n: int) -> None:
    time, event = draw(n)
    ours = time_python(lambda: lk.kaplan_meier(lk.censored(time, event)).survival(1.0))
    report("`kaplan_meier`", n, ours, "statsmodels", statsmodels(time, event))
    lifelines = time_python(lambda: KaplanMeierFitter().fit(time, event).predict(1.0))
    report("`kaplan_meier`", n, ours, "lifelines", lifelines)


def mean_tests(n: int) -> None:
    time, event = draw(n)
    constraints = lk.mean(lambda t: np.minimum(t, 2)).equals(MEAN), lk.mean(lambda t: t > 1).equals(SURVIVAL)
    one = time_python(lambda: lk.el_test(lk.censored(time, event), constraints[0]).statistic)
    two = time_python(lambda: lk.el_test(lk.censored(time, event), *constraints).statistic)

    def r(call: str) -> Timing:
        return time_r(f'{call}$"-2LLR"', time=time, event=event)

    if n <= 1_000:
        report("one mean", n, one, "`el.cen.EM2`", r(f"emplik::el.cen.EM2(time, event, {ONE})"))
        report("two means", n, two, "`el.cen.EM2`", r(f"emplik::el.cen.EM2(time, event, {TWO})"))
    if n <= 100_000:
        report("one mean", n, one, "`kmc.solve`", r(KMC))
        peer, theirs = "`el.cen.kmc1d`", r(f"emplik::el.cen.kmc1d(time, event, {ONE})")
    else:
        peer, theirs = "statsmodels' Kaplan-Meier", statsmodels(time, event)
    report("one mean", n, one, peer, theirs, same_job=n <= 100_000)
    report("two means", n, two, peer, theirs, same_job=False)


if __name__ == "__main__":
    heading()
    for job in (kaplan_meier, mean_tests):
        for size in (100, 1_000, 10_000, 100_000, 1_000_000):
            job(size)
