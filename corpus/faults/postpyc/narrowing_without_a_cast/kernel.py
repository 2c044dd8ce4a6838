def kernel() -> None:
    bad = 0
    bad += 0.5
