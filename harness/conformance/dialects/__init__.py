"""Probes a compiler with small kernels, and writes its Dialect."""
