"""Dictionaries: their file format, sampling a corpus, and training."""
