"""Frames, spectra and frequency grids, the same in milliseconds and hertz at every rate."""
