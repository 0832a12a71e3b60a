"""The CPU backend. Its kernels are Numba, with explicit vectors where it counts."""
