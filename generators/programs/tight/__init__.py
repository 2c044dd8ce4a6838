"""Kernels that are one tight loop, of the kinds that the loop passes look for, and near misses of those."""
