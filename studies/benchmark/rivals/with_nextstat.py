"""NextStat through its documented interface. It has no floor, and draws no auxiliary data."""

import json

import nextstat


class NextStat:
    def __init__(self, workspace, floored):
        nextstat.set_threads(1)
        self.model = nextstat.from_pyhf(json.dumps(workspace))
        self.seed = 0

    def prepare(self, mu):
        self.mu = mu

    def throw(self, n):
        self.seed += 1_000_000
        result = nextstat.hypotest_toys(
            self.mu, self.model, n_toys=n, seed=self.seed, return_meta=True
        )
        self.observed = result["q_obs"]
        # Each call has to fit the data again: freely, at μ and at zero.
        counts = {"failed": 0, "fits_to_data": 3}
        for name, key in (("signal", "sb"), ("background", "b")):
            failed = result[f"n_error_{key}"]
            counts[name] = n - failed
            counts[f"{name}_tail"] = round(result[f"cl{key}"] * counts[name])
            counts["failed"] += failed
        return counts

    def limits(self, lowest_mu):
        # From its default of zero, the search refuses to start on some models.
        observed, expected = nextstat.upper_limit(self.model, method="root", lo=lowest_mu / 4)
        return [*sorted(expected), observed]
