"""What a block of toys is: where they are thrown, and what they are tested for."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sheltie.inference.ensemble import Source
from sheltie.inference.hypothesis import Hypothesis
from sheltie.inference.profile import Starts
from sheltie.inference.toys.strata import Focus
from sheltie.model import Array


class Mixture(NamedTuple):
    """The `sources` of some toys, and their `shares`.

    With a `focus`, toys are weighted, and can stand for any truth near the `centres`. Without one
    they are plain: each source is one of the truths of their tests, and all toys are fitted.
    """

    sources: tuple[Source, ...]
    shares: tuple[int, ...]
    focus: Focus | None = None
    centres: Array = np.zeros((0, 0))  # [point, parameter] the background's comes last

    @classmethod
    def plain(cls, truths: Array) -> Mixture:
        return cls(tuple(map(Source, truths)), (1,) * len(truths))

    @classmethod
    def weighted(
        cls, shares: Iterable[tuple[Source, int]], focus: Focus, centres: Array
    ) -> Mixture:
        sources, counts = zip(*shares, strict=True)
        return cls(sources, counts, focus, centres)


@dataclass(frozen=True, eq=False)
class Test:
    """The statistic for a `hypothesis`, whose distribution is wanted under each of the `truths`."""

    hypothesis: Hypothesis
    truths: Array  # [hypothesis, parameter]
    observed: float
    starts: Starts
    impossible: tuple[int, ...] = ()  # bins in which one event makes the statistic infinite
    __test__ = False  # pytest would collect it

    @cached_property
    def key(self) -> str:
        return digest_of(
            [self.hypothesis, self.truths, self.observed, self.starts, self.impossible]
        )


class Block(NamedTuple):
    """The unit of work: `n_drawn` toys, from place `first` in a `stream` of random numbers."""

    mixture: Mixture
    stream: int
    first: int
    n_drawn: int
    n_toys: int  # the strata, which is about how many toys are fitted
    n_ranked: int = 0  # the strata of a phase of rough fits before that, if there is one
    tests: tuple[Test, ...] = ()

    @property
    def key(self) -> str:
        """A name that two blocks of one pool share only if they give the same result."""
        return digest_of([*self[:-1], [test.key for test in self.tests]])


def digest_of(content: Any) -> str:
    """A fingerprint of arrays and plain values, in any nesting of lists and mappings."""

    def flat(item: Any) -> bytes:
        if isinstance(item, dict | frozendict):
            return flat(list(item.items()))
        if isinstance(item, list | tuple):
            return b"(" + b",".join(map(flat, item)) + b")"
        return item.tobytes() if isinstance(item, np.ndarray) else repr(item).encode()

    return hashlib.sha256(flat(content)).hexdigest()[:32]
