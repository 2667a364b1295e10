"""Reviewing a manifest."""
