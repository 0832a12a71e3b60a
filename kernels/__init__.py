"""CUDA sources, compiled on first use by `imgbatch.backends.cuda`."""
