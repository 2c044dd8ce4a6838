from postyp import UInt64


def kernel(a: UInt64) -> UInt64:
    return 0
