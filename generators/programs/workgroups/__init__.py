"""Workgroup kernels that are deterministic by construction.

Between two barriers, each array that invocations have in common is under one claim (`claims.py`): its cells have an
owner each, or all may read it, or all may apply one commutative atomic to it. The ordinary generator writes the
code that may diverge, with further forms (`accesses.py`) that keep to those claims. Barriers, subgroup operations
and new claims come only from `steps.py`, whose branches and loops test values that are the same in the whole group.
"""
