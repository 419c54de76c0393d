"""Benchmarks of the quality of mentions, scores and facts."""
