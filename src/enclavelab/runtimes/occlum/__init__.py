"""Occlum."""
