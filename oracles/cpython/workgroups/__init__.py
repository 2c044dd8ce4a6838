"""Runs workgroup kernels: each invocation is a Python generator, which yields where another may run."""
