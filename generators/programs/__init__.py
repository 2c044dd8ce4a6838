"""Random programs that are well typed, in bounds and terminating by construction."""
