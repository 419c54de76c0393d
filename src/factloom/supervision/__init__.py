"""Distant supervision: entity pairs, labels, splits and samples."""
