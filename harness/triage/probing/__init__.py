"""Places blame in a compiler whose stages cannot be seen, by the construct that the reduced kernel depends on."""
