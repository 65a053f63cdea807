"""The size of tests under side information whose bound is the truth: `python -m benchmarks.side_information`."""

import numpy as np

import likelihoods as lk

SAMPLES, SUBJECTS = 1000, 100


def main() -> None:
    survival, area = lk.survival_at, lk.restricted_mean
    cases = [
        (survival(1).equals(np.exp(-1)), area(1).equals(1 - np.exp(-1))),
        (survival(1).equals(np.exp(-1)), survival(1).at_least(np.exp(-1))),
        (area(1).equals(1 - np.exp(-1)), area(1.1).at_least(1 - np.exp(-1.1))),
        (survival(1).at_most(np.exp(-1)), area(1).at_least(1 - np.exp(-1))),
    ]
    times = np.random.default_rng(0).exponential([[1], [3]], (SAMPLES, 2, SUBJECTS))
    samples = [lk.censored(np.minimum(life, end), life <= end) for life, end in times]
    for hypothesis, given in cases:
        rejected = [lk.el_test(sample, hypothesis, given=[given]).pvalue <= 0.05 for sample in samples]
        print(f"{hypothesis} given {given}: {np.mean(rejected):.1%}", flush=True)


if __name__ == "__main__":
    main()
