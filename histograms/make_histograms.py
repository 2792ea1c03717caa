"""Write the example ROOT files and the theory table. All numbers are invented.

Usage: python make_histograms.py [FOLDER]
"""

import sys
from pathlib import Path

import hist
import numpy as np
import uproot

SEED = 2024
LUMINOSITY = 140.0  # per fb
EFFICIENCY = 0.5
MASSES = range(600, 3000, 300)  # GeV
EDGES = {
    "SR": [400, 500, 600, 700, 800, 1000, 1200, 1400, 1600, 1900, 2200, 2550, 3000],
    "CR": [400, 550, 750, 1200],
}
# For each background: the slope of its spectrum in GeV, and its events in each region.
BACKGROUNDS = {
    "drell_yan": (185.0, {"SR": 1100.0, "CR": 25.0}),
    "top": (130.0, {"SR": 420.0, "CR": 900.0}),
    "diboson": (240.0, {"SR": 60.0, "CR": 40.0}),
}
TOP_IN_DATA = 1.15  # what the free normalisation should find


def cross_section(mass):
    """The theory's cross-section in fb, to which each signal is normalised."""
    return 6.0 * np.exp(-(mass - 600) / 300)


def histogram(edges, masses, weights):
    return hist.Hist.new.Variable(edges, flow=False).Weight().fill(masses, weight=weights)


def templates(name, edges, masses, weights):
    """A sample's nominal histogram, and those with the energy scale moved by 1.5%."""
    scales = {"": 1.0, "_energy_scale_up": 1.015, "_energy_scale_down": 0.985}
    return {name + key: histogram(edges, masses * scale, weights) for key, scale in scales.items()}


def simulate_background(rng, slope, events, n=6000):
    """Weighted events. They are drawn from a harder spectrum, so that the tail is populated."""
    above_threshold = rng.exponential(3 * slope, n) - 50
    weights = np.exp(-above_threshold / slope + (above_threshold + 50) / (3 * slope))
    return 400 + above_threshold, 3 * events / n * weights


def search(rng):
    """A search for a narrow resonance on a falling spectrum, with a control region for top."""
    histograms = {}
    for region, edges in EDGES.items():
        expected = 0.0
        for name, (slope, events) in BACKGROUNDS.items():
            masses, weights = simulate_background(rng, slope, events[region])
            histograms |= templates(f"{region}/{name}", edges, masses, weights)
            if name == "drell_yan":
                tilted = weights * (1 + 0.12 * (masses - 400) / 1000)
                histograms[f"{region}/{name}_other_pdf"] = histogram(edges, masses, tilted)
            fractions = -np.diff(np.exp(-(np.array(edges) - 400) / slope))
            expected += events[region] * fractions * (TOP_IN_DATA if name == "top" else 1.0)
        histograms[f"{region}/data"] = (rng.poisson(expected).astype(float), np.array(edges, float))
    for mass in MASSES:
        masses = rng.normal(mass, 0.05 * mass, 20_000)
        weight = LUMINOSITY * EFFICIENCY * cross_section(mass) / len(masses)
        histograms |= templates(f"SR/signal_{mass}", EDGES["SR"], masses, weight)
    return histograms


def grid():
    """A counting experiment without events, whose exact limit is exp(r² − 1); see README.md."""
    counts = {"data": 0.0, "background": 1.2}
    for m1 in range(200, 1100, 100):
        for m2 in range(0, 700, 100):
            r_squared = (m1 / 850) ** 2 + (m2 / 450) ** 2
            counts[f"signal_{m1}_{m2}"] = np.log(20) * np.exp(1 - r_squared)
    return {f"SR/{name}": (np.array([n]), np.array([0.0, 1.0])) for name, n in counts.items()}


def burns_fisher(rng, entries=1_000_000):
    """The test case of Burns and Fisher. The data equal the background template."""
    edges = np.linspace(0, 1, 1501)
    background = histogram(edges, rng.exponential(0.203, entries), 135_000 / entries)
    signal = histogram(edges, 1 - rng.exponential(0.215, entries), 214 / entries)
    return {
        "SR/background": background,
        "SR/signal": signal,
        "SR/data": (background.values(), edges),
    }


def main(folder):
    files = {
        "search.root": search(np.random.default_rng(SEED)),
        "grid.root": grid(),
        "burns_fisher.root": burns_fisher(np.random.default_rng(SEED)),
    }
    for name, histograms in files.items():
        with uproot.recreate(folder / name) as file:
            file.update(histograms)
    rows = [f"{mass},{cross_section(mass):.5g}\n" for mass in MASSES]
    (folder / "theory.csv").write_text("mass,cross_section\n" + "".join(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
