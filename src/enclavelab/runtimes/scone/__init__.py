"""SCONE."""
