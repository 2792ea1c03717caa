"""Section 4.4 and the conclusion: the background's slope, and uncertainties on both slopes."""

from case import sampled_template


def other_slope(setup, slope):
    templates = {"background": sampled_template("background", slope=slope)}
    return setup.model([setup.rate("rate", 5)], templates=templates)


def background_shape(setup, percent):
    return setup.model([setup.rate("rate", 5), setup.slope("background", percent)])


def signal_shape(setup, percent):
    return setup.model([setup.rate("rate", 5)], [setup.slope("signal", percent)])


def run(bench):
    bench.study("slope", other_slope, {"background slope τ": [0.17, 0.185, 0.203, 0.225, 0.25]})
    for name, family, sample, sizes in (
        ("background-shape", background_shape, "background", [0, 1, 2.5, 5, 7.5, 10]),
        ("signal-shape", signal_shape, "signal", [0, 5, 10, 20, 30]),
    ):
        variables = {f"uncertainty on the {sample}'s slope (%)": sizes}
        bench.study(name, family, variables, n_bins=150, max_toys=30_000)
