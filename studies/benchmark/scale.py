"""How time and memory grow, up to ten times the usual size."""

import time

import sheltie

from . import models, timing
from .toys import toys_per_second


def _toy_limit(model, method):
    start = time.process_time()
    n_toys = sheltie.limit(model, method).n_toys
    return {"toys": n_toys, "CPU s": time.process_time() - start, "MB": timing.peak_memory()}


def rows(given, seed):
    usual = models.search(seed, 4, 50, 100, events=200)
    sizes = {
        "1500 bins, template statistics": models.spectrum(1500, True),
        "15,000 bins, same events per bin": models.spectrum(15_000, True, luminosity=10),
        "15,000 bins, same events in all": models.spectrum(15_000, True),
        "200 bins, 100 systematics": usual,
        "2000 bins, 100 systematics, same events in all": models.search(seed, 10, 200, 100, 20),
        "2000 bins, 1000 systematics, same events in all": models.search(seed, 10, 200, 1000, 20),
    }
    for name, model in sizes.items():
        mu = sheltie.limit(model, sheltie.Asymptotic()).expected[2]
        # On large models the run must be long, or the fits to the data would show in it.
        budget = 4 if model.n_bins < 2000 else 30
        yield {"model": name, "ms per toy": 1e3 / toys_per_second(model, mu, budget)}

    # Blocks have a fixed size, so a first round of toys already reaches the peak.
    first_round = sheltie.Toys(seed=seed, precision=0.05)
    for name in (list(sizes)[2], list(sizes)[5]):
        yield {"toy limit": name, **timing.apart(3600, _toy_limit, sizes[name], first_round)}
    many = sheltie.Toys(seed=seed, precision=1e-5, max_toys=10_000_000)
    small = models.search(seed, 2, 1, 5, events=50)
    yield {"toy limit": "2 bins, ten million toys", **timing.apart(3600, _toy_limit, small, many)}
    if given:
        default = timing.apart(3600, _toy_limit, models.load(given[0]), sheltie.Toys(seed=seed))
        yield {"toy limit": models.name_of(given[0]), **default}
