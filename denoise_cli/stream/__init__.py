"""The one engine that files, pipes and arrays all pass through."""
