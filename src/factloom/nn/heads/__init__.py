"""Heads, which compute relation scores from a bag's row vectors and graph features."""
