"""Conformance cases and regressions, as readable data."""
