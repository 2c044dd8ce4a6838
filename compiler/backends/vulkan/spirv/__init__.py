"""SPIR-V itself, with no knowledge of the IR."""
