"""Averages, order statistics, correlations and histograms."""
