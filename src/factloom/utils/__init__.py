"""Array operations, hashing, progress reporting and threads."""
