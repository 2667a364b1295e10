"""Searching for the best configuration of a job, or of any function."""
