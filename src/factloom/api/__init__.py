"""The public functions, one for each command, which compose the stages."""
