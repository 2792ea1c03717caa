"""A pattern that lacks a placeholder leads to one histogram from several places.

Every key exists and every binning fits, so only these checks keep events from counting twice.
"""

from collections.abc import Sequence

from sheltie.errors import InputError
from sheltie.formats.config.description import Process, Region
from sheltie.formats.root.histograms import Histogram


class HistogramUses:
    """What each histogram of one model has been used for."""

    def __init__(self) -> None:
        self._samples: dict[tuple[str, Histogram], Process] = {}
        self._regions: dict[frozenset[Histogram], list[tuple[str, range]]] = {}
        self._nominals: dict[Histogram, tuple[Histogram, str]] = {}
        self._sides: dict[tuple[str, Histogram], str] = {}

    def sample(self, region: Region, process: Process, nominal: Histogram) -> None:
        owner = self._samples.setdefault((region.name, nominal), process)
        if owner is not process:
            raise InputError(f"{owner.name!r} and {process.name!r} both lead to {nominal.name}")

    def region(self, region: Region, sources: Sequence[Histogram], bins: range) -> None:
        """Regions may take their events from the same `sources` if their `bins` differ."""
        earlier = self._regions.setdefault(frozenset(sources), [])
        for name, taken in earlier:
            if taken.start < bins.stop and bins.start < taken.stop:
                raise InputError(
                    f"{name!r} and {region.name!r} both lead to the same bins of "
                    f"{sources[0].name}; use {{region}} in 'nominal' or 'file'"
                )
        earlier.append((region.name, bins))

    def variation(
        self, region: Region, varied: Histogram, nominal: Histogram, systematic: str, label: str
    ) -> None:
        """A template varies one `nominal`, and in each region for one systematic and label."""
        words = f"{label!r} of {systematic!r} on {nominal.name}"
        first_nominal, first_words = self._nominals.setdefault(varied, (nominal, words))
        if first_nominal is nominal:
            first_words = self._sides.setdefault((region.name, varied), words)
        if first_nominal is not nominal or first_words != words:
            raise InputError(
                f"{first_words} and {words} both lead to {varied.name}; "
                "the pattern 'variation' must tell them apart"
            )
