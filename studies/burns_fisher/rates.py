"""Sections 4.1 and 4.2: flat, symmetric uncertainties on the background and the signal."""

BACKGROUND = "background rate uncertainty (%)"
SIGNAL = "signal rate uncertainty (%)"
SIZES = [0, 5, 10, 20, 30, 40, 50]


def background_rate(setup, percent):
    return setup.model([setup.rate("background_rate", percent)])


def uncorrelated(setup, background, signal):
    return setup.model([setup.rate("background_rate", background)], [setup.rate("rate", signal)])


def correlated(setup, background, signal):
    return setup.model([setup.rate("rate", background)], [setup.rate("rate", signal)])


def run(bench):
    # From 40% on, some hybrid toys have no background, and the band's lowest edge never becomes
    # precise. The median does, long before `max_toys`.
    bench.study("rate", background_rate, {BACKGROUND: SIZES}, max_toys=16_000)
    grid = {BACKGROUND: range(0, 50, 10), SIGNAL: range(0, 50, 10)}
    bench.study("uncorrelated", uncorrelated, grid, n_bins=30, max_toys=40_000)
    bench.study("correlated", correlated, grid, n_bins=30, max_toys=40_000)
