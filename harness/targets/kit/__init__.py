"""Kernels as Python with NumPy's scalar types, for compilers that infer types and have no annotations of ours."""
