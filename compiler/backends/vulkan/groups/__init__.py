"""Workgroup kernels: their passes, their instructions and their launch."""
