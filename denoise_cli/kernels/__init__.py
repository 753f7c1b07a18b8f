"""Numba only: arrays in, arrays filled. Nothing here allocates, and each frame is computed alone."""
