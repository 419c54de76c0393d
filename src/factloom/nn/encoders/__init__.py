"""Sentence encoders, which compute one vector for each row from its tokens and mentions."""
