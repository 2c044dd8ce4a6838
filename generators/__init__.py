"""Random kernels, values and layouts, and their reduction."""
