"""The measurements that the manual reports. Run `python -m benchmarks --help` in a clone."""
