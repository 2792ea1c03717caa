"""The CMB example of Gratton and Challinor: prints its tables and draws its figures.

python studies/cmb/run.py --figures docs/figures
"""

import argparse
from pathlib import Path

import figures
import numpy as np
import published
from published import NAMES, TOLERANCE
from scipy import stats
from sky import FULL, PARTIAL, best_fit, draw_sky, fisher_covariance
from spectra import Spectra, linearised_spectra

import sheltie
from sheltie.nested import Estimate, Shift, subset_shift

N_PLOTTED = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skies", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--figures", type=Path, help="a folder for the three figures")
    parser.add_argument("--cache", type=Path, help="a file that keeps CAMB's spectra")
    arguments = parser.parse_args()

    spectra = linearised_spectra(arguments.cache)
    rng = np.random.default_rng(arguments.seed)
    skies = (draw_sky(spectra, rng) for _ in range(arguments.skies))
    fits = [(best_fit(spectra, sky, FULL), best_fit(spectra, sky, PARTIAL)) for sky in skies]
    shifts = np.array([partial.values - full.values for full, partial in fits])

    full, partial = papers_estimates(spectra, published.FULL_BEST, published.PARTIAL_BEST)
    best, tolerant = subset_shift(full, partial), subset_shift(full, partial, tolerance=TOLERANCE)
    means = papers_estimates(spectra, published.FULL_MEAN, published.PARTIAL_MEAN)
    mean = subset_shift(*means)
    # What a minimiser adds if it stops `TOLERANCE` standard deviations off in each parameter.
    misses = TOLERANCE * np.hypot(full.errors, partial.errors) * rng.standard_normal(shifts.shape)
    chi2 = {
        "exact fits": best.chi2_of(shifts),
        "rough fits": best.chi2_of(shifts + misses),
        "rough fits, with the tolerance term": tolerant.chi2_of(shifts + misses),
    }

    print_errors(full, partial)
    print_table_2(best, mean, shifts)
    print_row("Table 1's", "χ²", "ndof", "p", is_header=True)
    for label, shift in (
        ("best fits", best),
        ("means", mean),
        ("best fits, with the tolerance term", tolerant),
        ("means, with the tolerance term", subset_shift(*means, tolerance=TOLERANCE)),
    ):
        print_row(label, f"{shift.chi2:.2f}", shift.ndof, f"{shift.p:.3f}")
    print_skies(chi2, best.ndof)
    print("\nWidths of the directions:", best.directions.widths.round(3))

    if folder := arguments.figures:
        for name, draw in {
            "contours": lambda: figures.contours(*fits[0], published.FULL_MEAN),
            "shifts": lambda: figures.scatter(best, shifts[:N_PLOTTED], arguments.seed),
            "chi2": lambda: figures.histogram(chi2, best.ndof),
        }.items():
            sheltie.render(draw, folder / f"cmb-{name}.png")


def papers_estimates(
    spectra: Spectra, full: np.ndarray, partial: np.ndarray
) -> tuple[Estimate, Estimate]:
    """Values from Table 1, with the Fisher covariances at the fiducial point."""
    return (
        Estimate(full, fisher_covariance(spectra, FULL), NAMES),
        Estimate(partial, fisher_covariance(spectra, PARTIAL), NAMES),
    )


def print_errors(full: Estimate, partial: Estimate) -> None:
    print_row("parameter", "full", "paper", "partial", "paper", is_header=True)
    columns = (full.errors, published.FULL_ERROR, partial.errors, published.PARTIAL_ERROR)
    for name, *errors in zip(NAMES, *columns, strict=True):
        print_row(name, *(f"{error:.5f}" for error in errors))


def print_table_2(best: Shift, mean: Shift, shifts: np.ndarray) -> None:
    header = ("Eq. 13", "paper", "ratio", "skies", "Δ best fit", "paper", "Δ mean", "paper")
    print_row("parameter", *header, is_header=True)
    for k, name in enumerate(NAMES):
        width, papers = best.sigma[k], published.SHIFT_WIDTH[k]
        pulls = (
            *(best.values[k] / width, published.BEST_PULL[k]),
            *(mean.values[k] / width, published.MEAN_PULL[k]),
        )
        widths = (f"{width:.5f}", f"{papers:.5f}", f"{width / papers:.3f}")
        print_row(name, *widths, f"{shifts[:, k].std():.5f}", *(f"{pull:+.2f}" for pull in pulls))


def print_skies(chi2: dict[str, np.ndarray], ndof: int) -> None:
    print_row("skies", "mean χ²", "p < 0.05", "Kolmogorov–Smirnov p", is_header=True)
    for label, values in chi2.items():
        p = stats.chi2.sf(values, ndof)
        mean = f"{values.mean():.2f} ± {stats.sem(values):.2f}"
        print_row(label, mean, f"{np.mean(p < 0.05):.1%}", f"{stats.kstest(p, 'uniform')[1]:.2g}")


def print_row(*cells: object, is_header: bool = False) -> None:
    """One row of a Markdown table."""
    row = f"| {' | '.join(map(str, cells))} |"
    print(f"\n{row}\n|{'---|' * len(cells)}" if is_header else row)


if __name__ == "__main__":
    main()
