"""The recommenders and their numerical kernels."""
