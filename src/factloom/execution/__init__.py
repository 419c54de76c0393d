"""Devices, processes, executors, checkpoints and output locations."""
