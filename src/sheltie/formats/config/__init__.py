"""Models from ROOT histograms, described by a YAML config or by their keys alone."""

from sheltie.formats.config.bare import bare_file
from sheltie.formats.config.builder import Builder
from sheltie.formats.config.reader import read_config

__all__ = ["Builder", "bare_file", "read_config"]
