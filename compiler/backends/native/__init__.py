"""What the backends for a CPU share: the entry points, the wrapper unit, linking and loading."""
