"""Times kernels under our backends and under other compilers, once their outputs are seen to agree."""
