"""Readers and writers for datasets of bags."""
