"""Stand-alone reproducers. Each exits non-zero while the fault is there."""
