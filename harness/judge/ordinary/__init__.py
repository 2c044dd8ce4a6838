"""Judges ordinary Python. Both CPython and the compiled function run in workers, an input at a time."""
