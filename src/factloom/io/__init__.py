"""Readers and writers that convert between files and typed records."""
