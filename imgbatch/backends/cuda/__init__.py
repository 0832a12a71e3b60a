"""The CUDA backend: the kernels in `imgbatch.kernels`, compiled and launched by PyCUDA."""
