"""The records that pipeline stages exchange."""
