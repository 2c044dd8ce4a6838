from postyp import i32


def mix(a: i32, b: i32) -> i32:
    return a ^ b
