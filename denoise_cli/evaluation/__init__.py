"""Scoring recordings against references, and making test mixtures."""
