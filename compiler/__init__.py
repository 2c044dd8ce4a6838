"""postc, the compiler."""
