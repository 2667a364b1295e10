"""Gramine."""
