"""The steps around a method: repairs before it, and finishing after it. Each is one file."""
