"""Comparisons of models over seeds and grids of settings."""
