"""Targets, workers, campaigns and the `samebits` command."""
