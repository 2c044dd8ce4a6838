def char(x3: int) -> int:
    return x3


def kernel(p0: int) -> None:
    char(p0)
