"""The network of the nmf-net method, and what is particular to its training."""
