"""Intervals and hazard tests, warm and from raw arrays to the answer, beside emplik.

python -m benchmarks.inference
"""

import numpy as np

import likelihoods as lk
from benchmarks.harness import Timing, draw, heading, report, time_python, time_r

# Each functional with its true value, and its number of samples.
FUNCTIONALS = {
    "restricted mean": (lk.restricted_mean(2), 1 - np.exp(-2), 1),
    "cumulative hazard": (lk.cumulative_hazard_at(1), 1, 1),
    "median": (lk.quantile(0.5), np.log(2), 1),
    "ratio of restricted means": (lk.ratio(lk.restricted_mean(2)), 1, 2),
    "difference of medians": (lk.difference(lk.quantile(0.5)), 0, 2),
}


def interval(n: int) -> None:
    time, event = draw(n)

    def job() -> list[float]:
        found = lk.el_interval(lk.censored(time, event), lk.restricted_mean(2))
        return [found.low, found.high]

    estimate = lk.restricted_mean(2)(lk.kaplan_meier(lk.censored(time, event)))
    test = "function(mu) emplik::el.cen.EM2(time, event, fun = function(t) pmin(t, 2), mu = mu)"
    call = f'unlist(emplik::findUL(fun = {test}, MLE = {estimate})[c("Low", "Up")])'
    report("`el_interval`", n, time_python(job), "`findUL`", time_r(call, time=time, event=event))


def hazard_test(n: int) -> None:
    """The mean over data sets, since emplik's time varies fourfold with where its search for a root ends."""
    constraint = lk.hazard_integral(lambda t: t <= 1).equals(1)
    call = 'emplik::emplikH1.test(time, event, theta = 1, fun = function(t) as.numeric(t <= 1))$"-2LLR"'
    data_sets = [draw(n, seed) for seed in range(20 if n == 1_000 else 3)]
    ours = [time_python(lambda rows=rows: lk.el_test(lk.censored(*rows), constraint).statistic) for rows in data_sets]
    theirs = [time_r(call, time=time, event=event) for time, event in data_sets]
    ratios = [peer.milliseconds / own.milliseconds for own, peer in zip(ours, theirs, strict=True)]
    job = f"hazard test, {len(ratios)} data sets ({min(ratios):.1f} to {max(ratios):.1f} times faster)"
    report(job, n, _mean(ours), "`emplikH1.test`", _mean(theirs))


def _mean(timings: list[Timing]) -> Timing:
    return Timing(np.mean([each.milliseconds for each in timings]), np.ravel([each.answer for each in timings]))


def tests_for_an_interval(name: str, n: int) -> float:
    functional, truth, count = FUNCTIONALS[name]
    rows = list(zip(*draw((count, n // count)), strict=True))

    def samples() -> list[lk.CensoredData]:
        return [lk.censored(*each) for each in rows]

    test = time_python(lambda: lk.el_test(samples(), functional.equals(truth)).pvalue)
    return time_python(lambda: lk.el_interval(samples(), functional).low).milliseconds / test.milliseconds


if __name__ == "__main__":
    heading()
    for size in 100, 1_000:
        interval(size)
    for size in 100, 1_000, 10_000, 100_000:
        hazard_test(size)
    sizes = 100, 1_000, 100_000
    print("\n| an interval's cost, in tests |", *(f"n = {n:,} |" for n in sizes), "\n|---|--:|--:|--:|")
    for name in FUNCTIONALS:
        print(f"| {name} |", *(f"{tests_for_an_interval(name, n):.1f} |" for n in sizes), flush=True)
