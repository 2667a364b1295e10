"""Predictions against published measurements. `make validate` runs it; see docs/accuracy.md."""
