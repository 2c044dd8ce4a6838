"""Structured, immutable, typed SSA."""
