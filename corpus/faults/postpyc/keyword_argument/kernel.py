from postyp import Int64


def helper0(a: Int64) -> Int64:
    return a


def kernel(a: Int64) -> None:
    helper0(a=a)
