"""Passes that reshape loops for a CPU. Each takes only loops up to a size, so that code and time stay linear."""
