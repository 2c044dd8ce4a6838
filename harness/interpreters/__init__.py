"""Interpreters of the IR, of QBE's IL and of SPIR-V. They share no arithmetic with the compiler that they check."""
