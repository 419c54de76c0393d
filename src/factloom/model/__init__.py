"""The trained model as an artifact, and its stored formats."""
