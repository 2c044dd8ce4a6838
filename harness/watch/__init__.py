"""Records the calls that a running program makes to Numba's functions, so that they can be checked afterwards.

`startup`, `interception`, `vectorcall`, `recorder` and `arguments` run inside the user's processes. They print nothing,
raise nothing, and import only the standard library, NumPy, Numba and `oracles.ordinary`.
"""
