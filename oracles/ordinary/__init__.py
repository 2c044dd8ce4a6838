"""Ordinary Python: a user's own functions, whose oracle is the same source run by CPython with NumPy.

Unlike POST Python, it is executed. Whatever imports or calls a user's code must run in a worker.
"""
