"""Inference: scoring, calibration and ranking of predictions and of new facts with evidence."""
