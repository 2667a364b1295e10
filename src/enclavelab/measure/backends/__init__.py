"""The backends that need no runtime, and finding any backend by its name."""
