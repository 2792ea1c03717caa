"""Tests of one hypothesis, and the plot of their statistic's distributions."""
