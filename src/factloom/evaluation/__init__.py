"""Evaluation protocols for a trained model."""
