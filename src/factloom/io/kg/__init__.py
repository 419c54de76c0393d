"""Readers for knowledge graph files."""
