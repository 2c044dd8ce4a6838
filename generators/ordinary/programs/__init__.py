"""Random NumPy programs. Each statement is run on every input as it is added, and is kept only if it is valid."""
