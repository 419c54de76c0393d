"""Training of a relation classifier: data splits, augmentation, and the optimization stages."""
