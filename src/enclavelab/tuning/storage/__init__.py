"""Keeping a study, and noticing what has changed when it resumes."""
