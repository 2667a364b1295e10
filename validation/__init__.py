"""Predictions against published measurements. `make validate` runs it."""
