"""Section 4.5: the number of bins."""

import sheltie


def rebinned(setup, n_bins):
    return sheltie.rebin(setup.model([setup.rate("rate", 5)]), n_bins)


def run(bench):
    bench.study("bins", rebinned, {"number of bins": [1, 2, 3, 5, 10, 30, 100, 300, 1500]})
