"""Inputs to output paths, jobs on joblib, and a result for each file."""
