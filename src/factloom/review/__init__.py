"""The application of verdicts to candidate facts: calibration, queues and relabeling."""
