"""Training examples and labels that are derived from the aligned ones."""
