"""The kernels, and matrices of their values."""
