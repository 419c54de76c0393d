"""Distant supervision of the document model."""
