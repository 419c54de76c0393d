"""Neural networks: sentence encoders, heads that classify bags, and their input batches."""
