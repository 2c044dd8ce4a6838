"""The passes that every backend shares. Each is a pure function from a module to a module."""
