"""Runs kernels in a program of their own, for code that Python cannot load: another machine's, or a sanitizer's."""
