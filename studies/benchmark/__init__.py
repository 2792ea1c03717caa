"""The speed benchmark. Run it from the root: ``python -m studies.benchmark --help``."""
