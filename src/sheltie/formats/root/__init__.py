"""Histograms in ROOT files, for the formats that refer to them."""
