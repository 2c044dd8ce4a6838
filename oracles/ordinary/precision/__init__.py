"""Evidence of whether the order or precision of float operations explains a difference. It runs in CPython's worker.

The Python is run again with other arithmetic, and each run is a *sample* of what a correct compiler might give:

- `wide` computes every float in higher precision, which also stands for the true value.
- `noisy` moves the result of each inexact operation by about as much as another order, a fused multiply-add or
  another library could. This is stochastic arithmetic, as in CESTAC and Monte Carlo Arithmetic.

A compiled value is explained if it lies among the samples. So what is allowed comes from the function and its input: it
is wide after cancellation or in a chaotic iteration, and nil where the arithmetic is exact.
"""
