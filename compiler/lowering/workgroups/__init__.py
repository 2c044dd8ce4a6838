"""Workgroup kernels: which values a group shares, its control flow in lockstep, and a launch on one thread."""
