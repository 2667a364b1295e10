"""Gramine's manifest template."""
