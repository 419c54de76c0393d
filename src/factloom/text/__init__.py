"""Tokens, parses and word vectors."""
