"""How time and memory grow, up to ten times the usual size."""

import time

import sheltie

from . import models, timing
from .toys import toys_per_second


def _toy_limit(model, method):
    start = time.process_time()
    n_toys = sheltie.limit(model, method).n_toys
    return {"toys": n_toys, "CPU s": time.process_time() - start, "MB": timing.peak_memory()}


def _seconds_per_toy(model):
    mu = sheltie.limit(model, sheltie.Asymptotic()).expected[2]
    return 1 / toys_per_second(model, mu, budget=8)


def rows(options):
    given, seed = options.models, options.seed
    usual, longer = models.spectrum(1500, True), models.spectrum(15_000, True, luminosity=10)
    sizes = {
        "1500 bins, template statistics": usual,
        "15,000 bins, same events per bin": longer,
        "15,000 bins, same events in all": models.spectrum(15_000, True),
        "1500 bins, two nuisances each": models.with_signal_statistics(usual),
        "15,000 bins, two nuisances each": models.with_signal_statistics(longer),
        "200 bins, 100 systematics": models.search(seed, 4, 50, 100, events=200),
        "2000 bins, 100 systematics": models.search(seed, 10, 200, 100, events=20),
        "2000 bins, 1000 systematics": models.search(seed, 10, 200, 1000, events=20),
    }
    for name, model in sizes.items():
        yield {"model": name, "ms per toy": 1e3 * _seconds_per_toy(model)}

    for name in ("15,000 bins, same events per bin", "2000 bins, 1000 systematics"):
        default = timing.apart(3600, _toy_limit, sizes[name], sheltie.Toys(seed=seed))
        yield {"toy limit": name, **default}
    many = sheltie.Toys(seed=seed, precision=1e-5, max_toys=10_000_000)
    small = models.search(seed, 2, 1, 5, events=50)
    yield {"toy limit": "2 bins, ten million toys", **timing.apart(3600, _toy_limit, small, many)}
    if given:
        default = timing.apart(3600, _toy_limit, models.load(given[0]), sheltie.Toys(seed=seed))
        yield {"toy limit": models.name_of(given[0]), **default}
