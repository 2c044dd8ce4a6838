"""Inputs for ordinary Python, and reducing it."""
