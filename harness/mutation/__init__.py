"""Faults that are planted in the compiler from outside, to measure how many of them the fuzzer finds."""
