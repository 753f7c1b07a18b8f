"""Measurements for docs/benchmarks.md and docs/papers.md. Each module prints Markdown tables."""
