"""Building blocks that the compiled kernels of the CPU engine and of the quality measures share."""
