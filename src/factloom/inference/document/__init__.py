"""Extraction with a document model, in stages: scoring, calibration, pooling and evidence."""
