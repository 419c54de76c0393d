"""The settings schema and the presets of the named models."""
