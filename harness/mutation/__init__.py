"""Mutants of the compiler, applied from outside it, to measure how many of them the fuzzer finds."""
