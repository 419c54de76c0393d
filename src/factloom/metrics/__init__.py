"""Evaluation metrics, as pure functions of scores and labels."""
