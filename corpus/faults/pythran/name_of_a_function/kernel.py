from postpyc import vectorize


def default(r1: int) -> int:
    r4 = r1
    while r4 > r4:
        pass
    return False


@vectorize
def lifted_helper1(x1: int, r5: int) -> int:
    if default(x1):
        r5 = x1
    return r5
