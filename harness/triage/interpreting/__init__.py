"""Places blame in postc, by interpreting the output of each of its stages."""
