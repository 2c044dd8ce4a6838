"""Reduces a function of ordinary Python and its input together, on Python's own syntax tree."""
