"""The network of the studio method, and what is particular to its training."""
