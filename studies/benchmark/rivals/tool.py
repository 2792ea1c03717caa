"""What the tools share: the toys are the same work for all of them."""

import numpy as np

TIE = 2e-3  # statistics this close are equal: the fits are no better


class Tool:
    """A tool with one model. A subclass gives `fit_data` and `statistics`."""

    def fit_data(self, mu):
        """Fit the data at `mu` and at zero, where the toys are thrown. Gives the observed q̃."""
        raise NotImplementedError

    def statistics(self, has_signal, n):
        """q̃ for at least `n` new toys, with NaN where a fit failed."""
        raise NotImplementedError

    def prepare(self, mu):
        """The fits to the data, which also compile all that the toys need."""
        self.rng = np.random.default_rng(1)
        self.observed = self.fit_data(mu)

    def throw(self, n):
        """For each hypothesis, how many toys were fitted and how many of them are in the tail."""
        counts = {"failed": 0}
        for name in ("signal", "background"):
            values = np.asarray(self.statistics(name == "signal", n))
            counts[name] = np.isfinite(values).sum()
            counts[f"{name}_tail"] = (values[np.isfinite(values)] >= self.observed - TIE).sum()
            counts["failed"] += len(values) - counts[name]
        return counts

    def draw(self, means, sigmas, n):
        """`n` data sets about `means`: Gaussian where there is a sigma, and else Poisson."""
        shape = n, len(means)
        counts = self.rng.poisson(np.where(sigmas > 0, 0, np.maximum(means, 0)), shape)
        return np.where(sigmas > 0, self.rng.normal(means, sigmas, shape), counts)


class OneByOne(Tool):
    """A tool that fits one data set at a time. A subclass gives these methods:

    - ``initial()``: the values at which a fit to the data starts.
    - ``fit(start, mu=None)``: the least −ln L or else NaN, μ, and all values; at `mu` if given.
    - ``truth(values)``: the means and sigmas that `draw` takes.
    - ``set_data(data)``: fit such a draw from now on.
    """

    def fit_data(self, mu):
        self.mu, initial = mu, self.initial()
        fits = [self.fit(self.fit(initial, at)[2], at) for at in (0.0, mu)]
        self.starts = [values for _, _, values in fits]
        self.truths = [self.truth(values) for values in self.starts]
        free, best_mu, _ = lowest(map(self.fit, self.starts))
        return float(qtilde(mu, best_mu, fits[True][0], free))

    def statistics(self, has_signal, n):
        values = []
        for toy in self.draw(*self.truths[has_signal], n):
            self.set_data(toy)
            values.append(self._statistic(self.starts[has_signal]))
        return values

    def _statistic(self, start):
        free, best_mu, best = self.fit(start)
        is_needed = np.isfinite(free) and best_mu <= self.mu
        conditional = self.fit(best, self.mu)[0] if is_needed else free
        return float(qtilde(self.mu, best_mu, conditional, free))


def lowest(fits):
    """The best of `fits` from several starts, each of which begins with its −ln L."""
    return min(fits, key=lambda fit: np.nan_to_num(fit[0], nan=np.inf))


def qtilde(mu, best_mu, conditional, free):
    """q̃ from two minima of −ln L, of which the `free` one has μ ≥ 0."""
    return (best_mu <= mu) * np.maximum(2 * (conditional - free), 0.0)  # NaN stays NaN


def read_measurement(workspace):
    """The parameter of interest, the settings by parameter, and the counts by channel."""
    config = workspace["measurements"][0]["config"]
    settings = {setting["name"]: setting for setting in config["parameters"]}
    return config["poi"], settings, {o["name"]: o["data"] for o in workspace["observations"]}
